package scsi

import (
	"errors"
	"testing"
)

func fixedSense(format, key, asc, ascq byte) []byte {
	return []byte{format, 0, key, 0, 0, 0, 0, 10, 0, 0, 0, 0, asc, ascq}
}

func TestOnlyTheFenceProvesALoss(t *testing.T) {
	for name, c := range map[string]struct {
		status     uint8
		host       uint16
		sense      []byte
		good, gone bool
	}{
		"good":                  {good: true},
		"fence":                 {2, 0, fixedSense(0x70, 5, 0x25, 0), false, true},
		"fence, by descriptor":  {2, 0, []byte{0x72, 5, 0x25, 0}, false, true},
		"another bad request":   {2, 0, fixedSense(0x70, 5, 0x20, 0), false, false},
		"an earlier command's":  {2, 0, fixedSense(0x71, 5, 0x25, 0), false, false},
		"unit attention":        {2, 0, fixedSense(0x70, 6, 0x3f, 0x0e), false, false},
		"transport failed fast": {0, 0x0f, nil, false, false},
		"cut short":             {2, 0, []byte{0x70, 0, 5}, false, false},
	} {
		if err := outcome(c.status, c.host, c.sense); (err == nil) != c.good || errors.Is(err, ErrNoSuchLUN) != c.gone {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestSerials(t *testing.T) {
	serial := Serial(make([]byte, 16))
	for text, want := range map[string]bool{serial: true, serial[1:]: false, serial + "\n": false, serial[:32]: false, "": false} {
		if IsSerial(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
