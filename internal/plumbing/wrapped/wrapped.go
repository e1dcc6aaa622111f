// Package wrapped refuses text that is compressed, encoded or run together, and names the command that unwraps it.
// Such text often has enough readable words to be misread.
package wrapped

import (
	"regexp"
	"strings"
	"sync"

	"ramswap/internal/plumbing/fault"
)

var containers = []struct{ magic, name, command string }{
	{"\x1f\x8b", "compressed with gzip", "zcat"},
	{"\xfd7zXZ", "compressed with xz", "xzcat"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", "zstdcat"},
	{"BZh91AY", "compressed with bzip2", "bzcat"},
	{"PK\x03\x04", "a zip archive", "unzip -p"},
	{"LPKSHHRH", "a binary journal", "journalctl --file"},
}

const (
	decodeMail = `perl -MMIME::QuotedPrint -0777 -pe '$_ = decode_qp($_)'`
	unescape   = `sed -E 's/(\\r)?\\n/\n/g; s/\\t/ /g; s/",?$//'`
	splitLines = `sed -E 's/(\[ *[0-9]+\.[0-9]{6}\] |([A-Z][a-z]{2} [ 0-9][0-9] |[0-9-]{10}T)[0-9:]{8}[^ ]* [^ ]+ kernel: )/\n&/g'`
)

var (
	// A soft line break, or the code of an equals sign or a tab.
	quotedPrintable = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[ -~]{60,74}[^= ]=$|(?:ret |guid|gid|dest)=3D|^(?:=09)+`)
	})
	// The start of a log's line, after the words of another.
	joinedLines = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:ib_srpt?:?|SRP\.T10:\w+) .*(?:\[ *\d+\.\d{6}\] |\d\d:\d\d:\d\d\S* \S+ kernel: )`)
	})
	// An escaped newline before what starts a line of a log or of a listing.
	escapedLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\\n(?:\\t|\s{2,}|\[ *[\d+A-Z]|0x|\pL{3} [ \d]\d |\d{4}[-:]|ib_srp|scsi )`)
	})
)

func refuse(name, command string) error {
	return fault.Input("this is %s", name).WithFix("unwrap it with `%s FILE`, and pipe that in", command)
}

// CheckStart examines the first bytes of a file.
func CheckStart(start string) error {
	for _, c := range containers {
		if strings.HasPrefix(start, c.magic) {
			return refuse(c.name, c.command)
		}
	}
	return nil
}

// CheckLine examines one line, without its line ending.
func CheckLine(line string) error {
	switch {
	case strings.Contains(line, `\n`) && escapedLine().MatchString(line):
		return refuse(`text with \n in place of its line breaks, as Ansible and JSON print it`, unescape)
	case strings.Count(line, "[")+strings.Count(line, " kernel: ") > 1 && joinedLines().MatchString(line):
		return refuse("a log whose line breaks were lost", splitLines)
	// Base64, as in a mail's signature, also ends in an equals sign, but has no space or colon.
	case strings.Contains(line, "=") && strings.ContainsAny(line, " :") && quotedPrintable().MatchString(line):
		return refuse("a mail in the quoted-printable encoding", decodeMail)
	}
	return nil
}
