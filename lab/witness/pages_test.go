package main

import (
	"slices"
	"testing"
)

func filledPages(seed uint64) *pages {
	const count = 3
	p := &pages{seed: seed, words: make([]uint64, count*wordsPerPage), marker: [2]uint64{1, 2}}
	for page := range count {
		p.fill(page)
	}
	return p
}

func TestAChangeToAnyWordMakesOnlyItsPageWrong(t *testing.T) {
	p := filledPages(7)
	for i := range wordsPerPage {
		p.words[wordsPerPage+i] ^= 1 << (i % 64)
		if got := []outcome{p.check(0), p.check(1), p.check(2)}; !slices.Equal(got, []outcome{intact, wrong, intact}) {
			t.Fatalf("with word %d changed, got %v", i, got)
		}
		p.words[wordsPerPage+i] ^= 1 << (i % 64)
	}
}

func TestAPageFromElsewhereIsWrong(t *testing.T) {
	for from, words := range map[string][]uint64{
		"another place": filledPages(7).words[wordsPerPage:],
		"another run":   filledPages(8).words,
		"a blank disk":  make([]uint64, wordsPerPage),
	} {
		p := filledPages(7)
		if copy(p.words[:wordsPerPage], words); p.check(0) != wrong {
			t.Errorf("a page from %s passes", from)
		}
	}
}
