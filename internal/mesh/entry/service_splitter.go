package entry

import (
	"cmp"
	"math"
	"strings"

	"muster/internal/acl"
)

// ServiceSplitter shares a service's requests out by weight.
type ServiceSplitter struct {
	Header
	Splits []ServiceSplit `json:",omitempty"`
}

// ServiceSplit is one share.
type ServiceSplit struct {
	Weight        float32 // a percentage, in steps of 0.01
	Service       string  `json:",omitempty"` // by default the splitter's own
	ServiceSubset string  `json:",omitempty"`
	Scope
	RequestHeaders  *HTTPHeaderModifiers `json:",omitempty"`
	ResponseHeaders *HTTPHeaderModifiers `json:",omitempty"`
}

// WholeWeight is the sum of a splitter's weights, in the units of Hundredths.
const WholeWeight = 10_000

// Hundredths returns the weight in hundredths of a percent.
func (s ServiceSplit) Hundredths() int { return int(math.Round(float64(s.Weight) * 100)) }

var _ = register[ServiceSplitter](spec{kind: KindServiceSplitter, read: byName(acl.Service), write: byName(acl.Service)})

func (e *ServiceSplitter) validate() error {
	total, targets := 0, seen{}
	err := each("Splits", e.Splits, func(s ServiceSplit) error {
		if inRange := s.Weight >= 0 && s.Weight <= 100; !inRange {
			return invalid("Weight", "must be from 0 to 100, not %v", s.Weight)
		}
		total += s.Hundredths()
		return cmp.Or(
			checkOptionalName("Service", s.Service),
			checkSubsetName("ServiceSubset", s.ServiceSubset),
			targets.add("", strings.TrimSuffix(cmp.Or(s.Service, e.Name)+"/"+s.ServiceSubset, "/")),
			checkHeaderModifiers(s.RequestHeaders, s.ResponseHeaders),
		)
	})
	if err == nil && total != WholeWeight {
		return invalid("Splits", "must have weights that add up to 100, not %v", float64(total)/100)
	}
	return err
}

// References implements Entry.
func (e *ServiceSplitter) References() (keys []Key) {
	for _, split := range e.Splits {
		if split.Service != "" {
			keys = append(keys, ServiceKey(split.Service))
		}
	}
	return keys
}
