// Command workload makes the benchmarks' ordinary data, and keeps Redis servers under a steady load.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"os"
)

func main() {
	lines := flag.Int("lines", 0, "print so many `MiB` of records, one on each line")
	fill := flag.Bool("fill", false, "print the commands that fill a Redis, for redis-cli --pipe")
	keys := flag.Int("keys", 8000, "how many keys each Redis has")
	hot := flag.Int("hot", 30, "the `percent` of the keys that the load reads")
	flag.Parse()
	out, text := bufio.NewWriter(os.Stdout), newRecords()
	switch {
	case *lines > 0:
		for written := 0; written < *lines<<20; {
			length, _ := out.Write(append(text.record(nil), '\n')) // Flush reports the error
			written += length
		}
	case *fill:
		for key := range *keys {
			value := text.value()
			_, _ = fmt.Fprintf(out, "*3\r\n$3\r\nSET\r\n$16\r\n%s\r\n$%d\r\n%s\r\n", keyName(key), len(value), value)
		}
	default:
		log.Fatal(keepBusy(flag.Args(), *keys, *keys**hot/100))
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}

// keyName has the form that redis-benchmark asks for.
func keyName(number int) string { return fmt.Sprintf("key:%012d", number) }
