use counterfoil_testing::table;

use super::*;

/// Each command with commas between its words, then its outputs and its separator.
fn shown(text: &str) -> String {
    let show = |command: SimpleCommand| {
        let words: Vec<String> = command.words.iter().map(Word::literal).collect();
        let outputs: String = command.outputs.iter().flat_map(|word| [">".into(), word.literal()]).collect();
        let separator = match command.separator {
            Separator::And => "&&",
            Separator::Or => "||",
            Separator::Pipe => "|",
            Separator::Then => ";",
            Separator::Background => "&",
        };
        format!("{}{outputs}{separator}", words.join(","))
    };
    commands(text).map(show).collect()
}

#[test]
fn words_are_split_and_unquoted_as_a_shell_does() {
    let rows = [
        ("git  commit -m=x", "git,commit,-m=x;"),
        (r#"a 'b c'"d"\ e '' "\"\n $ x" $'1\t2'"#, "a,b cd e,,\"\\n $ x,1\t2;"),
        ("a \" $x ${y:-z}\"$1 $(b c) <(d) é\0", "a, $x $y:-z$1,$(b c),$(d),é\0;"),
        ("a \\\n b\\\nc # d\r\ne\r\n\\f", "a,bc;e;f;"),
        ("A=1 B= c {a,b} {1..3} {} \\; == a#b", "A=1,B=,c,{a,b},{1..3},{},;,==,a#b;"),
        ("export A='1 2' B; unset C", "export,A=1 2,B;unset,C;"),
        ("[[ a > b && c ]] && [ -f d ]", "[[,a,>,b,&&,c,]]&&[,-f,d,];"),
    ];
    table(&rows, shown);
}

#[test]
fn redirections_and_separators_belong_to_the_command_that_they_follow() {
    let rows = [
        ("x && a 2>&1 | b > f c || d &", "x&&a|b,c>f||d&"),
        ("2>e a <i >>f &>g >&2 <<<s; > h", "a>e>f>g;>h;"),
        ("(a; b) | c; { d; } && e", "a;b|c;d&&e;"),
        ("sh 2>&1 <<<a | b", "sh,-c,a|b;"),
        ("a &&\n b |\n c", "a&&b|c;"),
        ("if a; then b; else c; fi; for d in e; do f; done > g", "a;b;c;for,d,in,e;f;done>g;"),
        ("case a in b|c) d;; (e) f;; esac; g() { h; }", "case,a,in;d;f;h;"),
    ];
    table(&rows, shown);
}

#[test]
fn a_here_document_is_text_unless_a_shell_reads_it() {
    let rows = [
        ("cat <<E > f && a\nrm x\nE\nb", "cat>f&&a;b;"),
        ("cat <<'E' 2>&1 | a\nit's\nrm x\nE\nb", "cat|a;b;"),
        ("cat <<E; a\nrm x\nE\nb", "cat;a;b;"),
        ("cat <<A <<-B\nrm x\nA\nrm y\n\tB\nb", "cat;b;"),
        ("cat <<E\nrm x", "cat;"),
        ("bash -e <<'E'\na $b\nE", "bash,-e,-c,a $b\n;"),
        ("a \"$(cat <<'E'\n) \" it's\nE\n)\" && b", "a,$(cat <<'E'\n) \" it's\nE\n)&&b;"),
    ];
    table(&rows, shown);
}

#[test]
fn commands_around_a_syntax_error_are_still_found() {
    for text in ["a; fi; rm x", "a (b; rm x", "rm x; a 'b", "ls !(a); rm x", "rm x\na &&", "rm x; a $(b"] {
        assert!(shown(text).contains("rm,x;"), "{text}: {}", shown(text));
    }
}

#[test]
fn very_long_and_very_deep_text_is_read_to_its_end() {
    let document = format!("cat <<E\n{}\nE\n", "$a b ".repeat(20_000));
    for before in ["a && ".repeat(10_000), "( ".repeat(20_000), "{ ".repeat(20_000), document] {
        assert!(shown(&format!("{before}rm x")).ends_with("rm,x;"), "{before:.20}");
    }
}

#[test]
fn conditional_and_tested_commands_are_marked() {
    let rows = [
        ("a && { x; }", (false, false)),
        ("if a; then b; fi; f() { c; }; d || e; x", (false, false)),
        ("a || (b; x)", (true, false)),
        ("if a; then x; fi", (true, false)),
        ("f() { x; }", (true, false)),
        ("! x", (false, true)),
        ("while x; do a; done", (true, true)),
    ];
    table(&rows, |text| {
        let command = commands(text).find(|command| command.words[0].plain() == "x").unwrap();
        (command.is_conditional, command.is_tested)
    });
}
