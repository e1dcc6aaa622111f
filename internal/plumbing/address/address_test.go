package address

import (
	"strings"
	"testing"

	"ramswap/internal/plumbing/fault"
)

var spellings = []string{
	"5849:560e:5915:0301", "5849:560E:5915:0301", "0x5849560e59150301", "5849560e59150301", " 58:49:56:0e:59:15:03:01\n",
	"fe80::5849:560e:5915:301", "fe80:0000:0000:0000:5849:560e:5915:0301", "0xfe800000000000005849560e59150301",
	"ib.fe800000000000005849560e59150301", "0x00000000000000005849560e59150301",
	"80:00:02:08:fe:80:00:00:00:00:00:00:58:49:56:0e:59:15:03:01",
}

func TestEverySpellingNamesTheSamePort(t *testing.T) {
	for _, text := range spellings {
		if got, err := ParsePort(text); err != nil || got != (GID{DefaultPrefix, 0x5849560e59150301}) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestWhatIsNoPortIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"": "not a port", "5849:560e:5915": "MAC address", "5849:560e:5915:301": "not a port", "0000:0000:0000:0000": "zero GUID",
		"fe80::": "zero GUID", "192.0.2.1": "IP address", "::ffff:192.0.2.1": "IP address", "fe80:0000:0000:0000": "subnet prefix",
		"00:ff:ff:ff:ff:12:40:1b:ff:ff:00:00:00:00:00:00:ff:ff:ff:ff": "broadcast",

		"80:00:02:08:fe:80:00:00": "`ip link`", "80:00:02:08:fe:80:00:00:00:00:00:00:58:49:56:0e": "`ip link`",
		"80-00-02-08-FE-80-00-00-00-00-00-00-00-00-00-00": "`ip link`", "00:ff:ff:ff:ff:12:40:1b": "`ip link`",
		"00:ff:ff:ff:ff:12:40:1b:ff:ff:00:00:00:00:00:00": "`ip link`", "80:00:02:08:fe:c0:00:00:00:00:00:01:58:49:56:0e": "`ip link`",
		"80:00:02:08:FE:80:00:00:00:00:00:00:00:00:00:00:00:00:00:00": "`ip link`",

		"00:00:00:00:ff:ff:ff:ff": "broadcast", "ff12:401b:8004:0000": "broadcast", "fec0:0000:0000:0001": "subnet prefix",
		"0x5849560eXXXXXXXX": "masked", "5849:560e:****:0301": "masked", "fe80::5849:...": "masked", "<guid>": "masked",
		"fe80::5849:560e:5915": "cut off", "fe80::5849": "cut off", "fe80::5054:ff:fe00": "cut off", "fe80::5849:560e:5915:03": "cut off",
		"fe80:0000:0000:0000:5849:560e:53b7:b85": "write it as 5849:560e:53b7:0b85",
	} {
		if _, err := ParsePort(text); !fault.Is(err, fault.BadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestPortsThatResembleWhatIsRefused(t *testing.T) {
	for text, want := range map[string]GUID{
		"5054:00ff:fe80:0000": 0x505400fffe800000, "fe80:00ff:fe00:0001": 0xfe8000fffe000001, "fe80::ff:fe00:1": 0xfffe000001,
		"0000:0000:0000:0001": 1, "fe80::2:c903:a1:0": 0x0002c90300a10000, "fe80:0:0:0:5849:560e:5915:301": 0x5849560e59150301,
	} {
		if got, err := ParsePortGUID(text); got != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestNoPrefixOfAPaddedAddressIsAPort(t *testing.T) {
	for _, whole := range []string{
		"0x5849560e53b7b851", "58:49:56:0e:53:b7:b8:51", "fe80:0000:0000:0000:5849:560e:53b7:b851", "ib.fe800000000000005849560e53b7b851",
		"80:00:02:08:fe:80:00:00:00:00:00:00:58:49:56:0e:53:b7:b8:51", "00:ff:ff:ff:ff:12:40:1b:80:04:00:00:00:00:00:00:ff:ff:ff:ff",
	} {
		for end := range len(whole) {
			if got, err := ParsePort(whole[:end]); err == nil {
				t.Errorf("%q gives %v", whole[:end], got)
			}
		}
	}
}

func TestEndpoints(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.1": "192.0.2.1:5555", "192.0.2.1:7": "192.0.2.1:7", "2001:db8::1": "[2001:db8::1]:5555", "[2001:db8::1]:7": "[2001:db8::1]:7",
		"store1": "", "192.0.2.1:0": "", "0.0.0.0": "", "fe80::1": "", "192.0.2.1:5555,ch_count=9": "",
	} {
		if got, err := ParseEndpoint(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func roundTrip[T interface {
	comparable
	String() string
}](t *testing.T, text string, parse func(string) (T, error)) {
	if value, err := parse(text); err == nil {
		if again, err := parse(value.String()); err != nil || again != value {
			t.Errorf("%q gives %v, which reads back as %v, %v", text, value, again, err)
		}
	}
}

func FuzzWhatIsPrintedReadsBack(f *testing.F) {
	for _, text := range append(spellings, "0x8004", "[2001:db8::1]:7", "fec0::1:2:3:4") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		roundTrip(t, text, ParsePort)
		roundTrip(t, text, ParseGUID)
		roundTrip(t, text, ParsePKey)
		roundTrip(t, text, ParseExtension)
		roundTrip(t, text, ParseInitiatorID)
		roundTrip(t, text, ParseEndpoint)
	})
}

// Version 0.2.0 takes this spelling in a file, so stored files may have it.
func TestOnlyAStoredGIDMayEndShort(t *testing.T) {
	const padded = "fe80:0000:0000:0000:0c42:a103:00aa:"
	if got, err := ParseStoredPortGUID(padded + "b01"); got != 0x0c42a10300aa0b01 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	_, typed := ParsePort(padded + "b01")
	if _, cut := ParseStoredPort(padded + "0b0"); typed == nil || cut == nil {
		t.Errorf("got %v and %v", typed, cut)
	}
}
