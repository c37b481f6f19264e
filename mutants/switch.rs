
/// Appended to the scratch copy of a crate. It talks through files, since tests clear their environment.
#[allow(warnings)]
mod switch {
    use std::io::Write;
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    static ACTIVE: LazyLock<Option<usize>> =
        LazyLock::new(|| std::fs::read_to_string(concat!(env!("SWITCH"), "/active")).unwrap().parse().ok());
    static REACHED: [AtomicBool; 1 << 16] = [const { AtomicBool::new(false) }; 1 << 16];

    /// The active mutant. With none, it notes that the site was reached.
    pub fn at(site: usize) -> usize {
        if let Some(active) = *ACTIVE {
            return active;
        }
        if !REACHED[site].swap(true, Relaxed) {
            let file = std::fs::File::options().append(true).open(concat!(env!("SWITCH"), "/reached"));
            file.unwrap().write_all(format!("{site}\n").as_bytes()).unwrap();
        }
        usize::MAX
    }

    /// One type for both sides of a function that returns `impl Iterator`.
    pub struct Either<I: Iterator>(Option<I>, Vec<I::Item>);

    pub fn original<I: Iterator>(items: I) -> Either<I> {
        Either(Some(items), Vec::new())
    }

    pub fn replaced<I: Iterator>(items: impl Iterator<Item = I::Item>) -> Either<I> {
        Either(None, items.collect())
    }

    impl<I: Iterator> Iterator for Either<I> {
        type Item = I::Item;

        fn next(&mut self) -> Option<I::Item> {
            self.1.pop().or_else(|| self.0.as_mut()?.next())
        }
    }
}
