package state

import (
	"muster/internal/lib/codec"
	"muster/internal/model"
)

// MaxTxnResultBytes bounds what one transaction reads, counted before ACLs hide any of it.
// Apply enforces it, so changing it or resultSize takes a new level.
const MaxTxnResultBytes = 32 << 20

// resultOverhead is what a result counts for beyond its own bytes.
const resultOverhead = 128

var (
	errTxnTooLarge = model.ErrTooLarge.Errorf("Transaction results are too large (over %d bytes): read less in one transaction", MaxTxnResultBytes)
	// Level 1 has no limit, so such a transaction takes effect. Only its results are dropped.
	errTxnResultsDropped = model.ErrFailed.Errorf("the transaction was applied, but its results are too large to return (over %d bytes)", MaxTxnResultBytes)
)

func resultSize(r model.TxnResult) int {
	if r.KV != nil {
		return resultOverhead + len(r.KV.Key) + len(r.KV.Value)
	}
	encoded, _ := codec.Marshal(r) // it was stored, so it encodes
	return resultOverhead + len(encoded)
}

func resultsSize(results []model.TxnResult) (size int) {
	for _, r := range results {
		size += resultSize(r)
	}
	return size
}

// TxnReadSize returns about how many bytes a transaction would read from this state.
// It fails with model.ErrTooLarge past the limit.
func (s *Snapshot) TxnReadSize(ops []model.TxnOp) (size int, _ error) {
	for _, op := range ops {
		if !op.Verb.Reads() {
			continue
		}
		results, _ := s.readOp(op, MaxTxnResultBytes-size) // a failure reads nothing
		if size += resultsSize(results); size > MaxTxnResultBytes {
			return 0, errTxnTooLarge
		}
	}
	return size, nil
}

// readTree returns the entries under a prefix. It stops at the first that exceeds room.
func (s *Snapshot) readTree(prefix string, room int) (results []model.TxnResult) {
	for _, entry := range kvEntries.scan(s, prefix) {
		if room < 0 {
			break
		}
		result := model.TxnResult{KV: entry}
		results, room = append(results, result), room-resultSize(result)
	}
	return results
}
