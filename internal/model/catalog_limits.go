package model

// Limits on how large one service grows. They apply to growth alone, so that what
// was stored before them can still be updated.
const (
	MaxTags     = 2048
	MaxTagBytes = 256 << 10
	MaxChecks   = 1000 // of one service, or of a node itself
	// MaxRepeatedTagBytes bounds a service's tags times its checks, since each
	// check in a reply repeats them.
	MaxRepeatedTagBytes = 2 << 20
)

// Extent is the size of a service, or of a node's own checks.
type Extent struct {
	Tags, TagBytes, Checks int
}

// WithTags returns the extent with the tags of a service, which may be nil.
func (e Extent) WithTags(service *Service) Extent {
	const punctuation = len(`"",`)
	e.Tags, e.TagBytes = 0, 0
	if service != nil {
		for _, tag := range service.Tags {
			e.Tags++
			e.TagBytes += len(tag) + punctuation
		}
	}
	return e
}

// ValidateGrowth returns ErrInvalid if the extent is over a limit and more than it
// was before. An empty serviceID stands for the node.
func (e Extent) ValidateGrowth(serviceID string, before Extent) error {
	for _, measure := range []struct {
		unit           string
		now, was, most int
	}{
		{"tags", e.Tags, before.Tags, MaxTags},
		{"bytes of tags", e.TagBytes, before.TagBytes, MaxTagBytes},
		{"checks", e.Checks, before.Checks, MaxChecks},
		{"bytes of tags repeated over its checks", e.TagBytes * e.Checks, before.TagBytes * before.Checks, MaxRepeatedTagBytes},
	} {
		if measure.now > max(measure.most, measure.was) {
			return ErrInvalid.Errorf("%s would have %d %s, and the limit is %d",
				DescribeOwner(serviceID), measure.now, measure.unit, measure.most)
		}
	}
	return nil
}

// recordOverhead is about what a record's field names and numbers take.
const recordOverhead = 200

// Size returns about how many bytes the check takes in a write.
func (c *Check) Size() int {
	return recordOverhead + len(c.ID) + len(c.Name) + len(c.Notes) + len(c.Output) + len(c.ServiceID)
}

// Size returns about how many bytes the service takes in a write.
func (s *Service) Size() int {
	size := recordOverhead + len(s.ID) + len(s.Name) + Extent{}.WithTags(s).TagBytes + s.Mesh.size()
	for key, value := range s.Meta {
		size += len(key) + len(value)
	}
	return size
}
