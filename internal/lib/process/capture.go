package process

import "strings"

// OmissionMark stands where the middle of a long output was.
const OmissionMark = "\n... (truncated) ...\n"

// Capture keeps the start and the end of a stream, since a program's summary comes
// first and its error last. It accepts the rest, as a program must not block or
// fail on its output.
type Capture struct {
	Limit int // bytes, of which the start gets a quarter
	start []byte
	end   []byte // up to twice its share, so that dropping bytes is seldom a copy
	total int
}

func (c *Capture) Write(data []byte) (int, error) {
	c.total += len(data)
	n := min(len(data), c.Limit/4-len(c.start))
	c.start = append(c.start, data[:n]...)
	c.end = append(c.end, last(data[n:], c.Limit)...)
	if len(c.end) > 2*c.Limit {
		c.end = append(c.end[:0], last(c.end, c.Limit)...)
	}
	return len(data), nil
}

// String returns at most Limit bytes. Where it cuts, it leaves no half of a character.
func (c *Capture) String() string {
	if c.total <= c.Limit {
		return string(c.start) + string(c.end)
	}
	start, mark := string(c.start), OmissionMark
	if c.Limit < 2*len(mark) {
		start, mark = "", ""
	}
	return strings.ToValidUTF8(start+mark+string(last(c.end, c.Limit-len(start)-len(mark))), "")
}

func last(data []byte, n int) []byte { return data[max(len(data)-n, 0):] }
