package discovery

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

const (
	service = "id_ext=248a070300aa0010,ioc_guid=248a070300aa0010,"
	line    = service + "dgid=fe80000000000000248a070300aa0011,pkey=ffff,service_id=248a070300aa0010"
	head    = "[[target]]\nname = \"a\"\n"
	tail    = "service_guid = \"248a:0703:00aa:0010\"\n"
)

func with(old, replacement string) string { return strings.ReplaceAll(line, old, replacement) }

func read(text string) (Target, error) { return Read(conf.File{Path: "in", Text: []byte(text)}) }

func TestALineReadsTheSameHoweverItIsPasted(t *testing.T) {
	const path = "/sys/class/infiniband_srp/srp-mlx4_0-1/add_target"
	for _, text := range []string{
		line, " " + strings.ToUpper(line) + " \r\n", with(",", " , "), with("=", " = "), with("=248a", "=0x248a"),
		"> " + with(",", ",\r\n> "), with(",", ",\\\n  "), with(",", "\n,"), line + "\n" + line, "a " + line, "LOGIN=" + line,
		"# echo " + line + ">" + path, `[root@node1 ~]# echo -n "` + line + `" | sudo tee ` + path, "printf '" + line + `\n' >` + path,
		with(",", "\n"), "printf '" + with(",", `\n`) + "'", `printf '%s\n' ` + line + " | dd of=" + path, "ExecStart=-/bin/sh -c 'echo " + line + " >" + path + "'",
		"#echo " + with("0010", "0020") + " >" + path + "\n" + line + " # was pkey=8004", "$ ibsrpdm -c\n" + line + "\n$",
	} {
		got, err := read(text)
		if !Recognizes(text) || err != nil || got.Dropped != nil || string(got.TOML("a")) != head+"port = \"248a:0703:00aa:0011\"\n"+tail {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestWhatALineKeepsAndDrops(t *testing.T) {
	for text, want := range map[string]struct{ toml, dropped string }{
		line + "\n" + with("0011", "0012"): {`port = ["248a:0703:00aa:0011", "248a:0703:00aa:0012"]` + "\n" + tail, ""},
		with("ffff", "8004") + ",queue_size=9,initiator_ext=2,max_sect=8": {
			"port = \"248a:0703:00aa:0011\"\npkey = \"0x8004\"\n" + tail + "initiator_ext = \"0x2\"\n", "queue_size max_sect",
		},
		service + "src=[2001:db8::2],dest=[2001:db8::1]:7000,pkey=7fff": {"address = \"[2001:db8::1]:7000\"\n" + tail, "src pkey"},
	} {
		got, err := read(text)
		if err != nil || string(got.TOML("a")) != head+want.toml || strings.Join(got.Dropped, " ") != want.dropped {
			t.Errorf("%q: %s%v, %v", text, got.TOML("a"), got.Dropped, err)
		}
	}
}

func TestAllThatIsLeftOutIsSaid(t *testing.T) {
	const echo = "echo %s > /sys/class/infiniband_srp/srp-ibp1s0-2/add_target"
	byIP := service + "dest=192.0.2.1:5555"
	for text, want := range map[string][]string{
		line:                                     nil,
		fmt.Sprintf(echo, byIP):                  nil,
		fmt.Sprintf(echo, line):                  {"local port ibp1s0-2"},
		line + "\nqueue_size=9":                  {"queue_size"},
		line + ",max_sect=8,io_class=ff00":       {"io_class", "max_sect, as ramswap tunes"},
		byIP + ",src=192.0.2.2,pkey=8004":        {"src, as the route", "pkey, which a login by IP address does not use"},
		line + ",initiator_ext=248a070300aa0011": {"srp_daemon -n"},
	} {
		got, err := read(text)
		if err != nil || !slices.EqualFunc(got.Warnings(), want, func(got error, want string) bool { return strings.Contains(got.Error(), want) }) {
			t.Errorf("%q: got %v, %v; want %q", text, got.Warnings(), err, want)
		}
	}
}

func TestRefusedLines(t *testing.T) {
	for text, want := range map[string]string{
		"\n" + with("ioc_guid=248a", "ioc_guid=0005"):      "in:2: the target at 248a:0703:00aa:0011 is not ramswap's",
		with("service_id=248a", "service_id=0000"):         "is not ramswap's",
		line[:len(line)-4]:                                 "is not a GUID",
		with(",pkey=ffff", ""):                             "has no pkey",
		service:                                            "has no dgid",
		with("248a070300aa0011", "0000000000000000"):       "zero GUID",
		with("ffff", "$PKEY"):                              "is not a P_Key",
		line + ",initiator_ex=1":                           `did you mean "initiator_ext"`,
		line + ",pkey=8004":                                "not line 1: the login line has no id_ext",
		line + "\n" + with("0010", "0020"):                 "choose:\n  ramswap-client add " + line + "\n  ramswap-client add " + with("0010", "0020"),
		line + "\n" + with("ffff", "8004"):                 "2 targets or partitions",
		line + ",initiator_ext:1":                          "has no option",
		line + ",initiator_ext":                            "is not an initiator_ext",
		line + ",initiator_ext=1max_sect=8":                "is not an initiator_ext",
		"Unsupported link layer Ethernet":                  "RoCE has no discovery",
		"d " + line:                                        "no target",
		"#" + line:                                         "no target",
		"IO Unit Info:\n    port LID: 0003":                "with -c",
		"SM LID is 0, maybe no opensm is running":          "opensm will not help",
		strings.Repeat(line+"\n", mostLogins) + " " + line: "257 login lines",
	} {
		if _, err := read(text); !Recognizes(text) || !fault.Is(err, fault.BadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.300q: got %v, want %q", text, err, want)
		}
	}
	if Recognizes("# was " + line + "\n" + head) {
		t.Error("a comment made a login line of a config file")
	}
}

// survives checks that a target comes back from its own lines, and from the logins that its TOML leads to.
func survives(want Target) error {
	want.Dropped, want.WrittenTo, want.line = nil, nil, 1
	c, err := config.Parse(conf.Tree{Files: []conf.File{{Path: "a.toml", Text: want.TOML(want.Name())}}}, config.Self{})
	if err != nil {
		return err
	}
	for _, lines := range [][]string{want.Lines(), address.Strings(c.Targets[0].Logins(1))} {
		got, err := read(strings.Join(lines, " "))
		if got.Dropped = nil; err != nil || !reflect.DeepEqual(got, want) {
			return fmt.Errorf("%q gave %+v, want %+v: %w", lines, got, want, err)
		}
	}
	return nil
}

func TestATargetSurvivesItsLinesAndItsFile(t *testing.T) {
	guids := rapid.Uint64Range(1, 1<<63)
	testkit.Check(t, func(t *rapid.T) {
		target := Target{
			Service: address.GUID(guids.Draw(t, "service")), Extension: address.Extension(rapid.Uint64().Draw(t, "ext")),
			PKey: address.PKey(rapid.Uint16Min(0x8001).Draw(t, "pkey")),
		}
		for _, guid := range rapid.SliceOfNDistinct(guids, 1, 3, rapid.ID).Draw(t, "ports") {
			target.Ports = append(target.Ports, address.GID{Prefix: address.DefaultPrefix + rapid.Uint64Max(1).Draw(t, "subnet"), GUID: address.GUID(guid)})
		}
		if err := survives(target); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add("> echo '" + line + ",\\\n> initiator_ext=1' > add_target # x")
	f.Add(service + "dest=192.0.2.1:5555,ch_count=2")
	f.Fuzz(func(t *testing.T, text string) {
		target, err := read(text)
		if err == nil {
			err = survives(target)
		} else if fault.Is(err, fault.BadInput) {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
