package config

import (
	"strings"
	"testing"

	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

const everyTuningKey = `ch_count = 6
queue_size = 64
max_cmd_per_lun = 20
max_sect = 2048
sg_tablesize = 200
cmd_sg_entries = 32
immediate_data = false
scheduler = " None"
in_flight = "16 m"
nomerges = 1
rq_affinity = 0
wbt_lat_usec = "2000"
cipher_workqueues = true
`

func TestEachTuningKeyTakesEffect(t *testing.T) {
	c, err := parse("profile = 'Latency'\n"+sample+everyTuningKey, Self{})
	if err != nil {
		t.Fatal(err)
	}
	want := srp.Tuning{
		Channels: 6, QueueSize: 64, Depth: 20, Sectors: 2048, Segments: 200, Descriptors: 32, NoImmediateData: true,
		Scheduler: "none", InFlight: 16 * size.MiB, NoMerges: 1, ThrottleMicroseconds: 2000, HasAffinity: true,
	}
	if c.Targets[0].Tuning != want || c.Profile != "latency" || !c.Areas[0].CipherWorkqueues {
		t.Errorf("got %+v", c)
	}
	const options = "ch_count=6,queue_size=64,sg_tablesize=200,tl_retry_count=6,max_cmd_per_lun=20,max_sect=2048,cmd_sg_entries=32,max_it_iu_size=596,"
	if login := c.Targets[0].Logins(32)[0].String(); !strings.Contains(login, options) {
		t.Errorf("got %s", login)
	}
}

func TestEachTuningKeyWaitsForTheNextLogin(t *testing.T) {
	fingerprint := func(text string) string {
		c, err := parse(text, Self{})
		if err != nil {
			t.Fatal(err)
		}
		return c.Areas[0].Fingerprint() + c.Targets[0].Fingerprint()
	}
	const encrypted = sample + "encrypt = true\n"
	for line := range strings.Lines(everyTuningKey) {
		if fingerprint(encrypted+line) == fingerprint(encrypted) {
			t.Errorf("%s is no change", line)
		}
	}
}

func TestAValueOutOfRangeIsRefusedWithTheRange(t *testing.T) {
	for line, fix := range map[string]string{
		"ch_count = 0": "1 to 8", "ch_count = 9": "1 to 8", "queue_size = 128": "40 to 127", "max_cmd_per_lun = -1": "1 to 127",
		"max_cmd_per_lun = 41\nqueue_size = 40": "1 to 40", "max_sect = 4096": "128 to 2048", "max_sect = 1001": "such as 1000",
		"sg_tablesize = 257": "12 to 256", "cmd_sg_entries = 256": "12 to 255", "nomerges = 3": "0 to 2", "rq_affinity = 1.5": "0 to 2",
		"wbt_lat_usec = 99999999999999999": "0 to 1000000", `in_flight = "1GiB"`: "4 MiB to 64 MiB", `scheduler = "bfq"`: `"mq-deadline", "none"`,
		`immediate_data = "no"`: "= true",
	} {
		_, err := parse(sample+line, Self{})
		if !fault.Is(err, fault.BadInput) || !strings.Contains(fault.From(err).Fix, fix) || fault.From(err).Where != "f:5" {
			t.Errorf("%s gives %v, want %s", line, err, fix)
		}
	}
}

func TestImmediateDataIsOffUnlessAskedFor(t *testing.T) {
	for line, off := range map[string]bool{"": true, "immediate_data = false": true, "immediate_data = true": false} {
		c, err := parse(sample+line, Self{})
		if err != nil || strings.Contains(c.Targets[0].Logins(1)[0].String(), "max_it_iu_size=276") != off {
			t.Errorf("%q gives %+v, %v", line, c.Targets, err)
		}
	}
}
