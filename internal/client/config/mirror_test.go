package config

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

// store takes four lines, and one more for each extra.
func store(name string, host int, extras ...string) string {
	return fmt.Sprintf("[[target]]\nname = %q\naddress = \"192.0.2.%d\"\nservice_guid = \"5054:00ff:fe00:01%02d\"\n", name, host, host) + lines(extras)
}

func mirror(name, targets string, extras ...string) string {
	return fmt.Sprintf("[[mirror]]\nname = %q\ntargets = %s\n", name, targets) + lines(extras)
}

func lines(texts []string) string { return strings.Join(append(texts, ""), "\n") }

const plain = "encrypt = false"

var two = store("a", 1) + store("b", 2)

func describeAreas(c Config) (text string) {
	for _, area := range c.Areas {
		text += fmt.Sprintf("%s %d %t:", area.Name, area.Priority, area.Encrypt)
		for _, target := range area.Targets {
			text += fmt.Sprintf(" %s=%s", target.Name, target.Copy)
		}
		text += ";"
	}
	return text
}

func TestAreas(t *testing.T) {
	for text, want := range map[string]string{
		store("a", 1, plain) + store("b", 2):                                                         "a 50 false: a=a;b 50 true: b=b@1;",
		mirror("m", `["b", "a"]`) + two + store("c", 3):                                              "m 50 true: a=m@1 b=m@2;c 50 true: c=c@1;",
		two + mirror("m", `["a", "b"]`, plain):                                                       "m 50 false: a=m@1 b=m@2;",
		store("a", 1, plain) + store("b", 2) + mirror("m", `["a", "b"]`):                             "m 50 true: a=m@1 b=m@2;",
		store("a", 1, plain) + store("b", 2, plain) + mirror("m", `["a", "b"]`):                      "m 50 false: a=m@1 b=m@2;",
		store("a", 1, plain) + store("b", 2, plain) + mirror("m", `["a", "b"]`, "encrypt = true"):    "m 50 true: a=m@1 b=m@2;",
		two + mirror("m", `["a", "b"]`, "encrypt = true", "priority = 7"):                            "m 7 true: a=m@1 b=m@2;",
		store("a", 1, "encrypt = true") + store("b", 2, "priority = 60") + mirror("m", `["a", "b"]`): "m 60 true: a=m@1 b=m@2;",
	} {
		if c, err := parse(text, Self{}); err != nil || describeAreas(c) != want {
			t.Errorf("%s\ngives %s, %v; want %s", text, describeAreas(c), err, want)
		}
	}
}

func TestBadMirrors(t *testing.T) {
	const ports = "[[target]]\nname='%s'\nport='5849:560e:53b7:0b02'\nservice_guid='5849:560e:53b7:0b0%d'\n"
	sameService := strings.Replace(store("b", 1, "initiator_ext = 1"), "2.1", "2.9", 1)
	for text, want := range map[string]string{
		two + mirror("m", `["a"]`):                         "f:11: a mirror needs at least 2 targets, and this one has 1",
		two + mirror("m", `"a"`):                           "f:11: a mirror needs at least 2 targets, and this one has 1",
		two + mirror("m", `[]`):                            "f:11: a mirror needs at least 2 targets, and this one has 0",
		two + mirror("m", `"a, b"`):                        `f:11: "a, b" is several names in one string`,
		two + mirror("m", `["a", "a"]`):                    `f:11: targets lists "a" twice`,
		two + mirror("m", `["a", "b", "c", "d", "e"]`):     "f:11: a mirror takes at most 4 targets",
		two + mirror("m", `["a", "bb"]`):                   `f:11: the mirror names bb, and there is no such [[target]] or [[disk]]; did you mean "b"?`,
		mirror("m", `["a", "b"]`):                          "f:3: the mirror names a, and there is no such [[target]] or [[disk]]; store it",
		two + mirror("A", `["a", "b"]`):                    "f:10: the name A is already used at f:2",
		two + "[[mirror]]\nname='m'\ntarget=['a','b']":     `f:11: unknown key "target"; did you mean "targets"?`,
		two + "[[mirror]]\ntargets=['a','b']":              "f:9: this [[mirror]] has no name",
		two + "[mirror]\n":                                 "f:9: [mirror] needs double brackets",
		two + "[[mirrors]]\n":                              `f:9: unknown section "mirrors"; this file takes only [[target]] and [[mirror]]`,
		two + mirror("m", `["a", "b"]`, "encrypt = 'aes'"): `f:12: "aes" is neither true nor false`,
		two + store("c", 3) + mirror("m", `["a", "b"]`) + mirror("n", `["c", "b"]`):                    "f:18: the target b is already used at f:15",
		store("a", 1) + sameService + mirror("m", `["a", "b"]`):                                        "f:12: a and b have the same service_guid, so they are one host",
		store("a", 1) + strings.Replace(store("b", 2), "2.2", "2.1:7", 1) + mirror("m", `["a", "b"]`):  "f:11: a and b have the same address",
		fmt.Sprintf(ports+ports, "a", 1, "b", 3) + mirror("m", `["a", "b"]`):                           "f:11: a and b have the same port",
		store("a", 1, "encrypt = true") + store("b", 2) + mirror("m", `["a", "b"]`, "encrypt = false"): "f:13: this mirror is not to be encrypted, but its target a is, at f:5",
	} {
		if _, err := parse(text, Self{}); !fault.Is(err, fault.BadInput) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOnlyUnmirroredHostsAddRisk(t *testing.T) {
	for text, risky := range map[string]bool{
		store("a", 1): false,
		store("a", 1) + store("b", 1, "initiator_ext = 1"): false,
		two:                             true,
		two + mirror("m", `["a", "b"]`): false,
		two + store("c", 3) + store("d", 4) + mirror("m", `["a", "c"]`): true,
	} {
		if c, err := parse(text, Self{}); err != nil || fault.Is(c.Risk(), fault.NotMirrored) != risky {
			t.Errorf("%s\ngives %v, %v", text, c.Risk(), err)
		}
	}
}

// Swap that an earlier version brought up must not show as changed.
func TestAPlainAreaKeepsItsFingerprint(t *testing.T) {
	const stored = "[] [192.0.2.1:5555] 5054:00ff:fe00:0101 0000:0000:0000:0000 0xffff 0x0 50"
	for text, same := range map[string]bool{store("a", 1): false, store("a", 1, plain): true, store("a", 1, "encrypt = true"): false} {
		if c, err := parse(text, Self{}); err != nil || (c.Areas[0].Fingerprint() == stored) != same {
			t.Errorf("%s\ngives %+v, %v", text, c.Areas, err)
		}
	}
}

func TestAMirrorHoweverItIsTyped(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		text := testkit.Retype(t, two+mirror("m", `["a", "b"]`, "encrypt = true"), []testkit.Respelling{
			{`true`, `"True"`}, {`mirror`, "Mirror"}, {`"a", "b"`, `"b", " a ",`}, {`targets`, "Targets"},
		}...)
		file, err := conf.Read("f", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if c, err := parse(string(file.Text), Self{}); err != nil || describeAreas(c) != "m 50 true: a=m@1 b=m@2;" {
			t.Fatalf("%q gives %s, %v", text, describeAreas(c), err)
		}
	})
}
