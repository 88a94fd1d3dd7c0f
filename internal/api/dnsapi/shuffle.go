package dnsapi

import "math/rand/v2"

// shuffler draws a few of many items, at a cost that follows the few.
type shuffler struct {
	deck  []int // the identity permutation, but for the last draw's swaps
	drawn int
}

// pick returns up to limit distinct numbers below n: the lowest in order if
// ordered is set, or else a uniform random draw. They last until the next call.
func (s *shuffler) pick(n, limit int, ordered bool) []int {
	// A swap that reached past the drawn cards put that position's own number among them.
	for i, card := range s.deck[:s.drawn] {
		if card >= s.drawn {
			s.deck[card] = card
		}
		s.deck[i] = i
	}
	for len(s.deck) < n {
		s.deck = append(s.deck, len(s.deck))
	}

	s.drawn = min(n, limit)
	if !ordered {
		for i := range s.drawn {
			j := i + rand.IntN(n-i)
			s.deck[i], s.deck[j] = s.deck[j], s.deck[i]
		}
	}
	return s.deck[:s.drawn]
}
