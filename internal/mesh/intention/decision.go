package intention

import "fmt"

// Cause says what made a decision.
type Cause uint8

// The causes.
const (
	CauseNoRules       Cause = iota // the rules are not known yet
	CauseDefault                    // no intention covers the caller
	CauseIntention                  // an intention's action
	CausePermission                 // one of an intention's permissions
	CauseNoPermission               // none of them matched, so the default policy decided
	CauseNeedsHTTP                  // a bare connection met a rule that needs a request
	CauseJWT                        // the request lacks a valid token with the right claims
	CauseAmbiguousPath              // an application could read the path as another
)

// A Decision is the answer for one connection or request. The zero value denies.
type Decision struct {
	Allowed    bool
	Cause      Cause
	Intention  *Intention // nil if none covers the caller
	Permission int        // which of its permissions matched, counted from 1; 0 if none did
}

// Reason describes the decision in a line. Consul's clients know the first two.
func (d Decision) Reason() string {
	switch d.Cause {
	case CauseDefault:
		return "Default behavior configured by ACLs"
	case CauseIntention:
		return "Matched intention: " + d.Intention.String()
	case CausePermission:
		return fmt.Sprintf("Matched permission %d of intention: %s", d.Permission, d.Intention)
	case CauseNoPermission:
		return "Default behavior, since no permission matches in intention: " + d.Intention.String()
	case CauseNeedsHTTP:
		if d.Intention != nil && len(d.Intention.Permissions) > 0 {
			return "Matched L7 intention, which allows no bare connection: " + d.Intention.String()
		}
		return "A JWT is required, which a bare connection cannot carry"
	case CauseJWT:
		return "A valid JWT with the required claims is missing"
	case CauseAmbiguousPath:
		return "The path hides a dot segment behind an escape or a semicolon"
	}
	return "The intentions are not known yet"
}
