// Command witness fills memory with pages that it can recognise. SIGUSR1 has it check them, and SIGUSR2 fill more.
// It reports in the kernel log, which reaches the console even when ssh hangs.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"
)

type witness struct {
	pages
	kernelLog *os.File
	filled    int
	// With a pulse, each further MiB is reported, but at most one a second.
	pulse     bool
	pulses    int
	lastPulse time.Time
}

func (w *witness) say(format string, args ...any) {
	_, _ = fmt.Fprintf(w.kernelLog, "<3>witness %d: %s\n", w.seed, fmt.Sprintf(format, args...))
}

func (w *witness) passed(page int) {
	if w.pulse && (page+1)%pagesPerMiB == 0 && time.Since(w.lastPulse) >= time.Second {
		w.pulses, w.lastPulse = w.pulses+1, time.Now()
		w.say("pulse %d.", w.pulses)
	}
}

func (w *witness) fillTo(count int) {
	for w.filled < count {
		w.fill(w.filled)
		w.passed(w.filled)
		if w.filled++; w.filled%(8*pagesPerMiB) == 0 || w.filled == count {
			w.say("filled %d MiB", w.filled/pagesPerMiB)
		}
	}
}

func (w *witness) report(round int, counts [3]int) {
	w.say("check %d: intact=%d sigbus=%d wrong=%d.", round, counts[intact], counts[sigbus], counts[wrong])
}

func (w *witness) checkAll() (counts [3]int) {
	for page := range w.filled {
		counts[w.check(page)]++
	}
	return counts
}

// checkAndFree goes from the newest page to the oldest, so that it pushes none out.
func (w *witness) checkAndFree() (counts [3]int) {
	for page := w.filled - 1; page >= 0; page-- {
		if counts[w.check(page)]++; page%pagesPerMiB == 0 {
			if err := w.discard(page); err != nil {
				log.Fatal(err)
			}
		}
	}
	return counts
}

// thrash reads and rewrites until a request comes, or it meets a bad page, which it leaves for the check to find.
func (w *witness) thrash(requests chan os.Signal) {
	longest, last := time.Second/2, time.Now()
	for page := 0; len(requests) == 0 && w.check(page) == intact; page = (page + 1) % w.filled {
		w.fill(page)
		w.passed(page)
		now := time.Now()
		if waited := now.Sub(last); waited > longest {
			longest = waited
			w.say("waited %d ms.", waited.Milliseconds())
		}
		last = now
	}
}

func feedWatchdog() {
	for interval, _ := daemon.SdWatchdogEnabled(false); interval > 0; time.Sleep(time.Second) {
		_, _ = daemon.SdNotify(false, daemon.SdNotifyWatchdog)
	}
}

func main() {
	mebibytes := flag.Int("mib", 64, "how much to fill")
	more := flag.Int("more", 0, "how many MiB SIGUSR2 adds")
	seed := flag.Uint64("seed", 1, "makes this run's pages, and its reports, its own")
	thrash := flag.Bool("thrash", false, "keep paging until the first request")
	atStop := flag.Bool("check-at-stop", false, "check once more on SIGTERM")
	blank := flag.Bool("blank", false, "take the memory, and leave its pages empty")
	compressible := flag.Bool("compressible", false, "fill only two fifths of each page")
	once := flag.Bool("once", false, "fill, check, print how long that took, and exit")
	shuffled := flag.Bool("shuffled", false, "with -once, take the pages in random order")
	flag.Parse()
	kernelLog, err := os.OpenFile("/dev/kmsg", os.O_WRONLY, 0)
	if err != nil {
		log.Fatal(err)
	}
	requests := make(chan os.Signal, 4)
	if signal.Notify(requests, unix.SIGUSR1, unix.SIGUSR2); *atStop {
		signal.Notify(requests, unix.SIGTERM)
	}
	w := &witness{kernelLog: kernelLog, pulse: *thrash}
	if w.pages, err = allocate((*mebibytes+*more)*pagesPerMiB, *seed); err != nil {
		log.Fatal(err)
	}
	if *compressible {
		w.blankWords = wordsPerPage * 3 / 5
	}
	go feedWatchdog()
	if debug.SetPanicOnFault(true); *once {
		if err := w.runOnce(*shuffled); err != nil {
			log.Fatal(err)
		}
		return
	}
	if *blank {
		if err := unix.Madvise(w.raw, unix.MADV_POPULATE_WRITE); err != nil {
			log.Fatal(err)
		}
		w.say("filled %d MiB", *mebibytes)
	} else if w.fillTo(*mebibytes * pagesPerMiB); *thrash {
		w.thrash(requests)
	}
	for round := 1; ; {
		switch <-requests {
		case unix.SIGUSR2:
			w.pulse = true
			w.fillTo((*mebibytes + *more) * pagesPerMiB)
		case unix.SIGUSR1:
			w.report(round, w.checkAll())
			round++
		default:
			w.report(round, w.checkAndFree())
			return
		}
	}
}
