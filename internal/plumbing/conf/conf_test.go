package conf

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

const sample = "# mine\n[[client]]\nname = \"a\"\nport = [\n  \"x\", # left\n  \"y\",\n]\nSize = '1G'  # for now\n"

func TestEncodingsGiveTheSameValues(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, text := range []string{sample, "\ufeff" + sample, strings.ReplaceAll(sample, "\n", "\r\n"), utf16} {
		file, err := Read("f", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		doc, err := Parse(file, "client")
		if err != nil || Get(doc.Sections[0], "name", "", ParseName) != "a" || doc.Sections[0].WhereIs("size") != "f:8" {
			t.Errorf("%q gives %+v, %v", text, doc, err)
		}
	}
}

func TestReplaceKeepsAllElse(t *testing.T) {
	file := File{"f", []byte(sample)}
	doc, err := Parse(file, "client")
	if err != nil {
		t.Fatal(err)
	}
	got := file.Replace(doc.Sections[0], "size", "2G").Replace(doc.Sections[0], "port", "z")
	if want := "# mine\n[[client]]\nname = \"a\"\nport = \"z\"\nsize = \"2G\"  # for now\n"; string(got.Text) != want {
		t.Errorf("got %q", got.Text)
	}
}

func TestSlipsOfSyntaxAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\nslots =\u00a04":                           "f:2: this line has a no-break space",
		"slots\u200b = 4":                            "f:1: this line has an invisible character",
		"# a\rslots = 4\r":                           "f:1: this line ends in a carriage return alone",
		"slots = 4 # caf\xe9":                        "f:1: this line is not UTF-8",
		"s\x00l\x00":                                 "f:1: this line is not UTF-8",
		"```toml\nslots = 4\n```":                    "f:1: this line is a Markdown fence",
		"size = “1G”":                                "f:1: not valid TOML: this line has curly quotes",
		"port = 0xf00d000000000001\nsize = 16 G\r\n": "f:2: not valid TOML: this value needs quotes",
		"size = \"1G":                                "f:1: not valid TOML",
	} {
		if _, err := Parse(File{"f", []byte(text)}, "client"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestTheSuffixMayBeInCapitals(t *testing.T) {
	dir := testkit.Tree(t, map[string]string{"t.TOML": "", "t.d/a.Toml": ""})
	if tree, err := LoadTree(dir.Path("t.TOML")); len(tree.Files) != 2 {
		t.Errorf("got %+v, %v", tree, err)
	}
}

func TestTreeSkipsWhatEditorsLeave(t *testing.T) {
	dir := testkit.Tree(t, map[string]string{"t.toml": "", "t.d/b.toml": "", "t.d/a.toml": "", "t.d/a.toml~": "", "t.d/.#a.toml": ""})
	tree, err := LoadTree(dir.Path("t.toml"))
	if err != nil || len(tree.Files) != 3 || tree.Files[1].Path != dir.Path("t.d/a.toml") {
		t.Errorf("got %+v, %v", tree, err)
	}
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) { return len(buffer), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := Read("f", endless{}); !fault.Is(err, fault.BadInput) {
		t.Errorf("got %v", err)
	}
}

func TestTheLimitCountsBytesAsSaved(t *testing.T) {
	largest := "\xff\xfe" + strings.Repeat("\n\x00", largestFile/2-1)
	if _, err := Read("f", strings.NewReader(largest)); err != nil {
		t.Error(err)
	}
	if _, err := Read("f", strings.NewReader(largest+"\n\x00")); !fault.Is(err, fault.BadInput) {
		t.Errorf("got %v", err)
	}
}

func FuzzEditedFileStillParses(f *testing.F) {
	f.Add(sample)
	f.Add("a.b = {c = 1}\n[[client]]\n\"x\" = '''\n'''\n[other]")
	f.Fuzz(func(t *testing.T, text string) {
		file := File{"f", []byte(text)}
		doc, err := Parse(file, "client")
		if err != nil {
			if !fault.Is(err, fault.BadInput) || fault.From(err).Fix == "" {
				t.Errorf("%v has no fix", err)
			}
			return
		}
		for i, section := range doc.Sections {
			if section.Has("size") {
				again, err := Parse(file.Replace(section, "size", "b"), "client")
				if err != nil || Get(again.Sections[i], "size", "", ParseName) != "b" {
					t.Errorf("after an edit: %v", err)
				}
			}
		}
	})
}
