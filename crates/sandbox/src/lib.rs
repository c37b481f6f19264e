//! Starts processes, bounded and confined.
