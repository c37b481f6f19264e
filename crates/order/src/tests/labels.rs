//! One line at a time: what is a label, and what it names.

use strum::VariantArray;

use super::label::Meaning::*;
use super::label::Section::{self, Files};
use super::*;

#[test]
fn a_line_is_a_label_only_if_it_is_shaped_like_one() {
    let rows = [
        ("#!/bin/sh", None),
        ("#1 fan", None),
        ("🎯 Files: a", Some(Section(Files))),
        ("See a.md, or b: c", None),
        (&format!("{}: b", "a".repeat(41)), None),
        ("Größe — grob: a", Some(Other)),
        ("Work Order - a", Some(Order)),
        ("Files", Some(Section(Files))),
        ("files", None),
        ("- Files", None),
        ("**Note: a** b", None),
    ];
    table(&rows, |line| label::read(line).map(|label| label.meaning));
}

#[test]
fn symbols_are_stripped_from_a_label_but_letters_are_not() {
    table(&[("🎯 **Files:** a", ("Files", "a")), ("Étape: a", ("Étape", "a"))], |line| {
        label::read(line).map(|label| (label.name, label.value)).unwrap()
    });
}

#[test]
fn a_name_is_classified_as_section_typo_note_or_other() {
    let rows = [
        ("Files ✅", Section(Files)),
        ("_Files", Section(Files)),
        ("Filesé", Misspelt(Files)),
        ("Files!", Misspelt(Files)),
        ("Files/", Other),
        ("Fixes", Other),
        ("Acceptable", Misspelt(Section::Acceptance)),
        ("Acceptedly", Other),
        ("Acceptxxxe", Other),
        ("Must not touch", Note),
        ("Release notes", Note),
        (&format!("{} not", "a".repeat(56)), Note),
        (&format!("{} not", "a".repeat(60)), Other),
    ];
    table(&rows, |name| label::read(&format!("# {name}")).unwrap().meaning);
}

#[test]
fn bold_is_stripped_only_around_a_whole_heading() {
    let rows = [
        ("**Work Order: a**", "a"),
        ("Work Order: a **b**", "a **b**"),
        ("**Work Order**: a **b**", "a **b**"),
    ];
    table(&rows, |words| label::order_title(words).unwrap());
}

#[test]
fn a_line_is_split_only_before_a_bold_section_with_a_colon() {
    assert_eq!(label::split_labels("**Review:** a **Domain:** b"), ["**Review:** a", "**Domain:** b"]);
    for line in ["**Review:** a **Note:** b", "**Review:** a **Files** b: c", "**Review:** a **Files** - b"] {
        assert_eq!(label::split_labels(line), [line]);
    }
}

#[test]
fn the_example_for_each_section_starts_with_that_section() {
    for section in Section::VARIANTS.iter().copied() {
        assert!(label::is_section(section.example().lines().next().unwrap(), section), "{section:?}");
    }
}
