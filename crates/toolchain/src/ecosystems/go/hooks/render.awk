# Turns the events of `go test -json` back into the text of `go test`, or of `go test -v`.

function field(name,    rest, text, escape) {
    if (!match($0, "[{,]\"" name "\":\"")) return ""
    rest = substr($0, RSTART + RLENGTH)
    while (match(rest, /["\\]/)) {
        text = text substr(rest, 1, RSTART - 1)
        if (substr(rest, RSTART, 1) == "\"") break
        escape = substr(rest, RSTART + 1, substr(rest, RSTART + 1, 1) == "u" ? 5 : 1)
        text = text (escape in ESCAPES ? ESCAPES[escape] : "\\" escape)
        rest = substr(rest, RSTART + 1 + length(escape))
    }
    return text
}

function indented(text) {
    gsub(/\n/, "\n    ", text)
    return "    " substr(text, 1, length(text) - 4)
}

BEGIN {
    ESCAPES["n"] = "\n"; ESCAPES["t"] = "\t"; ESCAPES["r"] = "\r"; ESCAPES["\""] = "\""; ESCAPES["\\"] = "\\"
    ESCAPES["u003c"] = "<"; ESCAPES["u003e"] = ">"; ESCAPES["u0026"] = "&"; ESCAPES["u001b"] = "\033"
}

!/^\{"(Time|Action|ImportPath)":/ { print; fflush(); next }

{
    action = field("Action"); package = field("Package"); test = field("Test"); key = package SUBSEP test
    output = field("Output")
}

action == "build-output" { printf "%s", output > "/dev/stderr"; next }

action == "fail" { has_failed = 1 }

style == "verbose" { printf "%s", output; fflush(); next }

action == "output" && test == "" { ending[package] = ending[package] output; last[package] = output; next }

action == "output" {
    if (output ~ /^ *--- (PASS|FAIL|SKIP): /) { sub(/^ */, "", output); head[key] = output }
    else if (output !~ /^=== (RUN|PAUSE|CONT|NAME) /) body[key] = body[key] output
    next
}

action != "pass" && action != "fail" && action != "skip" { next }

test != "" {
    text = head[key] body[key] subtests[key]
    parent = test
    is_subtest = sub(/\/.*/, "", parent)
    if (action == "fail" && is_subtest) subtests[package, parent] = subtests[package, parent] indented(text)
    if (action == "fail" && !is_subtest) failures[package] = failures[package] text
    delete head[key]; delete body[key]; delete subtests[key]
    next
}

{
    # What is left is from tests that never ended.
    for (key in body) if (index(key, package SUBSEP) == 1) failures[package] = failures[package] body[key]
    printf "%s", (action == "fail" || is_local ? failures[package] ending[package] : last[package])
    fflush()
}

END { if (has_failed && !is_local) print "FAIL" }
