package raftlog

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// Set implements raft.StableStore.
func (l *Log) Set(key, value []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.write(change{span: l.contents.span, Values: map[string][]byte{string(key): bytes.Clone(value)}}, nil)
}

// Get returns nil for a key that was never set.
func (l *Log) Get(key []byte) ([]byte, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return bytes.Clone(l.contents.values[string(key)]), nil
}

// SetUint64 implements raft.StableStore.
func (l *Log) SetUint64(key []byte, value uint64) error {
	return l.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 returns 0 for a key that was never set.
func (l *Log) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	switch len(value) {
	case 0:
		return 0, err
	case 8:
		return binary.BigEndian.Uint64(value), err
	}
	return 0, fmt.Errorf("%s is not a number", key)
}
