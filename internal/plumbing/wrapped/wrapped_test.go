package wrapped

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"mime/quotedprintable"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ramswap/internal/plumbing/fault"
)

const log = "[ 1.000000] ib_srpt Received SRP_LOGIN_REQ with a rather long list of identifiers on port 1 (guid=fe80:0000)\n[ 2.000000] ib_srpt ret = -13."

func check(text string) error {
	err := CheckStart(text)
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		err = cmp.Or(err, CheckLine(line))
	}
	return err
}

func through[W io.WriteCloser](t *testing.T, wrap func(io.Writer) W) string {
	var wrapped bytes.Buffer
	w := wrap(&wrapped)
	if _, err := io.WriteString(w, log); cmp.Or(err, w.Close()) != nil {
		t.Fatal(err)
	}
	return wrapped.String()
}

func TestTheNamedCommandUnwrapsTheText(t *testing.T) {
	escaped, _ := json.Marshal(log)
	for name, text := range map[string]string{
		"gzip": through(t, gzip.NewWriter), "quoted-printable": through(t, quotedprintable.NewWriter), "in place of its line breaks": string(escaped[1:]),
		"were lost": strings.ReplaceAll(log, "\n", ""),
	} {
		err := check(text)
		if !fault.Is(err, fault.BadInput) || !strings.Contains(fault.From(err).Reason, name) {
			t.Fatalf("%s gives %v", name, err)
		}
		unwrap := exec.Command("sh", "-c", strings.Split(fault.From(err).Fix, "`")[1])
		if unwrap.Dir = t.TempDir(); os.WriteFile(filepath.Join(unwrap.Dir, "FILE"), []byte(text), 0o600) != nil {
			t.Fatal("cannot write the file")
		}
		if got, err := unwrap.Output(); err != nil || strings.TrimSpace(strings.ReplaceAll(string(got), "\r", "")) != log {
			t.Errorf("%s gives %q, %v", unwrap, got, err)
		}
	}
}

func TestPlainTextPasses(t *testing.T) {
	for _, text := range []string{
		log, strings.Repeat("=", 76), strings.Repeat("QUJD", 18) + "QUI=", `C:\new\table`,
		"[ 2.000000] ib_srpt Rejected login for initiator 0c42:a103:00bb:0021: ret =\n-13.",
	} {
		if err := check(text); err != nil {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
