package history

import (
	"fmt"
	"time"
)

// A MeshRequest is one request from a service to another, through their proxies.
type MeshRequest struct {
	Route   string
	Allowed bool // by the intentions
	Call    time.Duration
	Failure string `json:",omitempty"` // empty if the application answered
}

// Check fails if an allowed request did not get through, or a denied one did.
func (r MeshRequest) Check() error {
	switch {
	case r.Allowed && r.Failure != "":
		return fmt.Errorf("an allowed request from %s failed at %v: %s", r.Route, r.Call, r.Failure)
	case !r.Allowed && r.Failure == "":
		return fmt.Errorf("a denied request from %s passed at %v", r.Route, r.Call)
	}
	return nil
}
