// Package local holds this agent's services and checks. It runs their probes, keeps on
// disk what came through the API, and makes the catalog agree.
//
// The agent is the source of truth for its node. A registration is checked, saved and
// applied here first, as one edit (edit.go), whatever the servers are doing. That marks
// it as dirty. One goroutine writes what is dirty to the catalog (sync.go, push.go). It
// also compares the whole node with the catalog after a start, a failed write, or a
// change that someone else made (compare.go), so a lost write is always made again.
//
// A dead service must not look healthy. A service is therefore written together with
// its checks (push.go), and a result that is too old turns critical (stale.go, ttl.go).
package local
