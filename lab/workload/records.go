package main

import (
	"fmt"
	"math/rand/v2"
)

// valueBytes nearly fills a page.
const valueBytes = 4000

// records are JSON, as an application would log or cache it. Their words are made up, and are as unevenly common as a
// language's. They are the same in every run.
type records struct {
	random *rand.Rand
	rank   *rand.Zipf
	words  []string
	time   int
}

func newRecords() *records {
	const vocabulary, consonants, vowels = 5000, "tnshrdlcmwfgpb", "eaoiu"
	r := &records{random: rand.New(rand.NewPCG(1, 2)), time: 1_700_000_000}
	r.rank = rand.NewZipf(r.random, 1.2, 1, vocabulary-1)
	for range vocabulary {
		var word []byte
		for range 1 + r.random.IntN(4) {
			word = append(word, consonants[r.random.IntN(len(consonants))], vowels[r.random.IntN(len(vowels))])
		}
		r.words = append(r.words, string(word))
	}
	return r
}

func (r *records) word() string { return r.words[r.rank.Uint64()] }

func (r *records) record(text []byte) []byte {
	r.time += r.random.IntN(20)
	text = fmt.Appendf(text, `{"id":%d,"time":%d,"user":"%s","path":"/%s/%s","status":%d,"bytes":%d,"message":"`,
		r.random.IntN(1e7), r.time, r.word(), r.word(), r.word(), []int{200, 200, 200, 304, 404}[r.random.IntN(5)], r.random.IntN(50000))
	for range 5 + r.random.IntN(15) {
		text = append(append(text, r.word()...), ' ')
	}
	return append(text[:len(text)-1], `"}`...)
}

func (r *records) value() (text []byte) {
	for len(text) < valueBytes {
		text = r.record(text)
	}
	return text[:valueBytes]
}
