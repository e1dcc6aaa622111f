package rdma

import (
	"strconv"
	"strings"

	"ramswap/internal/kernel/sysfs"
)

// Interrupts counts, for each CPU, those that it has taken from the host's cards.
func Interrupts(sys sysfs.Dir) map[int]int64 {
	counts, seen := map[int]int64{}, map[string]bool{}
	for _, port := range Ports(sys) {
		card := port.card()
		lines := []string{card.Text("irq")}
		for _, vector := range card.Glob("msi_irqs/*") {
			lines = append(lines, vector.Name())
		}
		for _, line := range lines {
			if seen[line] || line == "" || line == "0" {
				continue
			}
			seen[line] = true
			for cpu, text := range strings.Split(sys.Sub("kernel/irq", line).Text("per_cpu_count"), ",") {
				count, _ := strconv.ParseInt(text, 10, 64) // a line that has gone has none
				counts[cpu] += count
			}
		}
	}
	return counts
}
