package limit

import "runtime"

// scans has a place for each processor. Scans never wait for I/O, so more at once would
// finish no sooner, and Raft's heartbeats would queue for a processor behind them all.
var scans = make(chan struct{}, runtime.GOMAXPROCS(0))

// BeginScan waits until a read may walk a tree of keys. Call EndScan afterwards.
func BeginScan() { scans <- struct{}{} }

// EndScan lets the next read begin.
func EndScan() { <-scans }
