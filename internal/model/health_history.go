package model

import (
	"cmp"
	"slices"
	"time"
)

// CheckRemoved is the status, in a HealthChange, of a check that is no longer registered.
const CheckRemoved Status = "removed"

// A HealthChange is a check's move to a new status.
type HealthChange struct {
	Node        string // its name at the time
	NodeID      string `json:",omitempty" cbor:",omitzero"`
	CheckID     string
	Name        string `cbor:",omitzero"`
	ServiceID   string `json:",omitempty" cbor:",omitzero"`
	ServiceName string `json:",omitempty" cbor:",omitzero"`
	Previous    Status `json:",omitempty" cbor:",omitzero"` // empty for a new check
	Status      Status
	Output      string `cbor:",omitzero"`
}

// A HealthPeriod is a time for which a check kept one status, or flapped.
type HealthPeriod struct {
	HealthChange
	Index uint64
	From  time.Time
	Until time.Time `json:",omitzero"` // zero while it lasts
	// Author is who changed the check: its node's agent, or someone who drained it.
	Author Author `json:",omitzero"`
	// Flaps counts the changes that are folded into this period. Status and Output are
	// then those of the last one that was not to passing.
	Flaps int `json:",omitzero"`
}

// A check flaps when it has MinFlaps periods in a row that are each shorter than FlapPeriod.
const (
	MinFlaps   = 5
	FlapPeriod = 2 * time.Minute
)

// FoldFlaps makes one period of each run of flapping in one check's periods, which are in order.
func FoldFlaps(periods []HealthPeriod) (folded []HealthPeriod) {
	for len(periods) > 0 {
		short := slices.IndexFunc(periods, func(p HealthPeriod) bool { return p.Until.IsZero() || p.Until.Sub(p.From) >= FlapPeriod })
		if short < 0 {
			short = len(periods)
		}
		if short < MinFlaps {
			n := cmp.Or(short, 1)
			folded, periods = append(folded, periods[:n]...), periods[n:]
			continue
		}
		run := periods[0]
		for _, period := range periods[:short] {
			if period.Status != Passing {
				run.HealthChange = period.HealthChange
			}
		}
		run.Previous, run.Until, run.Flaps = periods[0].Previous, periods[short-1].Until, short
		folded, periods = append(folded, run), periods[short:]
	}
	return folded
}
