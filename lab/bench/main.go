// Command bench runs ramswap, from its packages, beside the other stock ways to swap on the same link.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

const resultsFile, chartFile = "dist/bench.json", "dist/bench.svg"

// part is some measurements that share guests. Each has a lab of its own, so that a failure ends only that part.
type part struct {
	name   string
	fabric rig.Fabric
	run    func(*bench)
}

var parts = []part{
	{"paging", rig.SoftRoCE, measurePaging}, {"infiniband", rig.InfiniBand, measurePaging}, {"offload", rig.SoftRoCE, measureOffload},
	{"copies", rig.SoftRoCE, measureCopies}, {"cgroups", rig.SoftRoCE, measureCgroups}, {"layers", rig.SoftRoCE, measureLayers},
	{"disk", rig.SoftRoCE, measureDisks}, {"sharing", rig.SoftRoCE, measureSharing}, {"scale", rig.SoftRoCE, measureScale},
}

func main() {
	rounds := flag.Int("rounds", 3, "how often each row is measured")
	only := flag.String("only", "", "measure only these parts, and keep the others' figures: paging, infiniband, offload, copies, cgroups, layers, disk, sharing, scale, or none")
	flag.Parse()
	results := figures.Results{Conditions: map[string]string{}, Settings: map[string]map[string]string{}}
	chosen, err := choose(*only, &results)
	if err != nil {
		log.Fatal(err)
	}
	passed := true
	for _, p := range chosen {
		results.Forget(p.name)
		start := time.Now()
		passed = rig.Play("bench-"+p.name, p.fabric, func(lab *rig.Lab) {
			lab.MTU = rig.PageMTU
			p.run(&bench{Lab: lab, part: p.name, rounds: *rounds, results: &results, nodeMiB: usualNodeMiB})
		}) && passed
		results.Conditions[p.name] = fmt.Sprintf("took %s on %d cores, %s", time.Since(start).Round(time.Second), runtime.NumCPU(), start.Format(time.DateOnly))
		if err := save(&results); err != nil {
			log.Fatal(err)
		}
	}
	if err := save(&results); err != nil {
		log.Fatal(err)
	}
	if fmt.Print("\n", results.Table()); !passed {
		os.Exit(1)
	}
}

func choose(only string, results *figures.Results) ([]part, error) {
	if only == "" {
		return parts, nil
	}
	var chosen []part
	for name := range strings.SplitSeq(only, ",") {
		if i := slices.IndexFunc(parts, func(p part) bool { return p.name == name }); i >= 0 {
			chosen = append(chosen, parts[i])
		} else if name != "none" {
			return nil, fmt.Errorf("there is no part %q; -help lists them", name)
		}
	}
	earlier, err := os.ReadFile(resultsFile)
	if errors.Is(err, os.ErrNotExist) {
		return chosen, nil
	} else if err != nil {
		return nil, err
	}
	return chosen, json.Unmarshal(earlier, results)
}

func save(results *figures.Results) error {
	results.Judge()
	text, err := json.MarshalIndent(results, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(resultsFile, append(text, '\n'), 0o644), os.WriteFile(chartFile, []byte(results.Chart()), 0o644))
}
