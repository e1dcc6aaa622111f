package conf

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"ramswap/internal/fault"
	"ramswap/internal/testkit"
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

func TestANoBreakSpaceIsNamed(t *testing.T) {
	if _, err := Parse(File{"f", []byte("\nslots =\u00a04")}, "client"); err == nil || !strings.HasPrefix(err.Error(), "f:2: this line has a no-break space") {
		t.Errorf("got %v", err)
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
