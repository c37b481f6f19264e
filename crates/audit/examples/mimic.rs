use counterfoil_audit::*;
use std::path::PathBuf;
fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let evidence = Evidence { workspace: Some(&Disk), ledger: None };
    if args.is_empty() {
        return;
    }
    if args[0] == "hook" {
        let mut w = Watch::from_bytes(&std::fs::read(&args[2]).unwrap_or_default());
        let s =
            w.stop(Session { transcript: args[1].as_ref(), evidence, patience: Default::default() }, None);
        std::fs::write(&args[2], w.to_bytes()).unwrap();
        println!("{}", matches!(s, Ok(Stop::Pass)));
        return;
    }
    let paths: Vec<PathBuf> = args[1..].iter().filter(|a| *a != "--json").map(PathBuf::from).collect();
    let r = audit(&paths, evidence);
    if args.iter().any(|a| a == "--json") {
        println!("{}", serde_json::to_string(&r).unwrap())
    } else {
        print!("{}", r.text(usize::MAX))
    }
    std::process::exit(match r.conclusion() {
        Conclusion::Clean => 0,
        Conclusion::Findings => 1,
        _ => 3,
    });
}
