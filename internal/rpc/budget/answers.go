package budget

import "time"

const (
	// largeAnswer is the memory, in bytes, past which an answer counts as large.
	largeAnswer   = 4 << 20
	answerTimeout = time.Minute
	// answerCopies is how many copies of an HTTP answer are in memory while it is
	// built: the records, the encoder's buffer, and the encoded result.
	answerCopies = 3
)

// Answers bounds the memory of answers that are being built or sent. It has two
// budgets, so that a value or a service's list does not wait for a whole tree.
type Answers struct{ Medium, Large *Budget }

// NewAnswers returns budgets that are unused.
func NewAnswers() Answers {
	return Answers{
		Medium: New("answers", 64<<20, answerTimeout),
		Large:  New("large answers", 128<<20, answerTimeout),
	}
}

// NewPeerAnswers returns smaller budgets for one connection. Without them, answers that
// are queued for one peer on a slow link could use up the budgets that all peers share.
func NewPeerAnswers() Answers {
	return Answers{
		Medium: New("answers to one agent", 4<<20, answerTimeout),
		Large:  New("large answers to one agent", 8<<20, answerTimeout),
	}
}

// For returns the budget of an answer that takes size bytes of memory.
func (a Answers) For(size int64) *Budget {
	if size > largeAnswer {
		return a.Large
	}
	return a.Medium
}
