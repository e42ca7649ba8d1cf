package main

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
)

var updateManual = flag.Bool("update-manual", false, "write what the commands print into the manual's console blocks")

// step is one command of a console block, and the output that the page shows for it.
type step struct{ command, output string }

const (
	// showStatus must follow a command that is meant to fail.
	showStatus = "echo $?\n"
	// shownFolder is what the manual calls the sandbox's folder.
	shownFolder = "/home/etl/shop"
	separator   = "\x1e"
)

// stepsOf splits a console block at its prompts. A command goes on after a backslash, and through a here-document.
func stepsOf(block string) (steps []step) {
	for line := range strings.Lines(block) {
		if command, found := strings.CutPrefix(line, "$ "); found || len(steps) == 0 {
			steps = append(steps, step{command: command})
			continue
		}
		last := &steps[len(steps)-1]
		inDocument := strings.Contains(last.command, "<<'EOF'") && !strings.HasSuffix(last.command, "\nEOF\n")
		if inDocument || strings.HasSuffix(last.command, "\\\n") {
			last.command += line
		} else {
			last.output += line
		}
	}
	return steps
}

func transcriptOf(text string) (steps []step) {
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		if match[1] == "console" {
			steps = append(steps, stepsOf(match[2])...)
		}
	}
	return steps
}

// replay runs the steps in one shell, and returns what each would show in a terminal.
func (b *sandbox) replay(t *testing.T, steps []step) []string {
	script := []string{"set +x; export NO_COLOR=1; code=0"}
	for i, s := range steps {
		if outside.MatchString(s.command) {
			t.Fatalf("a console block must stay in its folder: %s", s.command)
		}
		terminal := "export LAKECTL_FORCE_TTY=100"
		if strings.Contains(s.command, " > ") {
			terminal = "unset LAKECTL_FORCE_TTY"
		}
		script = append(script, terminal, "printf '"+separator+"'; (exit $code); { "+s.command+"} 2>&1; code=$?")
		if i+1 == len(steps) || steps[i+1].command != showStatus {
			script = append(script, "[ $code = 0 ] || exit $code")
		}
	}
	printed := unseen.ReplaceAllString(b.shell(t, strings.Join(script, "\n")), "")
	return strings.Split(strings.ReplaceAll(printed, b.dir, shownFolder), separator)[1:]
}

// unseen finds the spaces that pad a table's lines, and the progress lines that a terminal would have erased.
var unseen = regexp.MustCompile(`(?m) +$|[^\n\x1e]*\r(\x1b\[\d*K)?`)

// varying finds what differs between two runs.
var varying = regexp.MustCompile(strings.Join([]string{
	`\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:[\d.]+)?Z?`, // a time
	`\bnow\b|\b\d+ \w+ ago`,                    // an age
	`\b[\d.]+ ?(ms|s|B|[kKM]i?B)\b`,            // a duration or a size
	`ducklake-[0-9a-f -]+\.parquet`,            // a file's name, which may be wrapped
	`\b[0-9a-f]{8,}\b`,                         // an id or a digest
	`on \S+, ok`,                               // the host of a checkpoint
	`─+`,                                       // a rule, which is as wide as its table
}, "|"))

// gist is the words of an output that every run must print.
func gist(output string) string {
	return varying.ReplaceAllString(strings.Join(strings.Fields(output), " "), "*")
}

// holdTranscript runs a page's console blocks, and compares their output with the page's.
func (b *sandbox) holdTranscript(t *testing.T, page, text string) {
	steps := transcriptOf(text)
	stale := false
	for i, printed := range b.replay(t, steps) {
		if gist(printed) == gist(steps[i].output) {
			continue
		}
		if !*updateManual {
			t.Errorf("$ %sprints:\n%s\nbut the page shows:\n%s\nIf the command is right, run this test with -update-manual.",
				steps[i].command, printed, steps[i].output)
		}
		steps[i].output, stale = printed, true
	}
	if stale && *updateManual {
		must(t, os.WriteFile(page, []byte(withOutputs(text, steps)), 0o666))
	}
}

// withOutputs returns the page with the given steps in its console blocks.
func withOutputs(text string, steps []step) string {
	return fenced.ReplaceAllStringFunc(text, func(block string) string {
		count := len(transcriptOf(block))
		if count == 0 {
			return block
		}
		block = "```console\n"
		for _, s := range steps[:count] {
			block += "$ " + s.command + s.output
		}
		steps = steps[count:]
		return block + "```"
	})
}

func TestGistIgnoresOnlyWhatVaries(t *testing.T) {
	t.Parallel()
	const shown = "Loaded 3 rows (1.2 KiB) in 0.4s, hold 3f9c2a1b, 2026-03-14 09:30:00"
	if again := "Loaded 3 rows (980 B)\n  in 12ms, hold 00aa11bb, 2027-01-01 00:00:07"; gist(again) != gist(shown) {
		t.Errorf("%q differs from %q", gist(again), gist(shown))
	}
	for _, change := range [][2]string{{"3 rows", "4 rows"}, {"Loaded", "Skipped"}, {", hold 3f9c2a1b", ""}} {
		if gist(strings.Replace(shown, change[0], change[1], 1)) == gist(shown) {
			t.Errorf("a change of %q to %q goes unnoticed", change[0], change[1])
		}
	}
}
