package state

import (
	"slices"

	"muster/internal/model"
)

// Roles and tokens store only the IDs of what they link to. A rename or a deletion then
// needs no write to them.

// nameOf returns the name of the record with an ID, or "" if it is missing.
func (c *Collection[T]) nameOf(s *Snapshot, id string) string {
	if record := c.Get(s, id); record != nil {
		return c.schema.name(record)
	}
	return ""
}

// nameLinks returns stored links with their names, and without those to deleted records.
func (c *Collection[T]) nameLinks(s *Snapshot, links []model.Link) (named []model.Link) {
	for _, link := range links {
		link.Name = c.nameOf(s, link.ID)
		if link.Name != "" {
			named = append(named, link)
		}
	}
	return named
}

// resolveLinks turns the links of a request, by ID or name, into those that are stored.
func (c *Collection[T]) resolveLinks(s *Snapshot, links []model.Link) (resolved []model.Link, _ error) {
	seen := map[string]bool{}
	for _, link := range links {
		id := fold(link.ID)
		if id == "" {
			id = c.names.first(s, link.Name)
			if id == "" {
				return nil, model.ErrInvalid.Errorf("No such ACL %s with name %q", c.schema.noun, link.Name)
			}
		} else if c.nameOf(s, id) == "" {
			return nil, model.ErrInvalid.Errorf("No such ACL %s with ID %q", c.schema.noun, link.ID)
		}
		if !seen[id] {
			seen[id] = true
			resolved = append(resolved, model.Link{ID: id})
		}
	}
	return resolved, nil
}

// bareLinks returns links as they are stored, without names.
func bareLinks(links []model.Link) []model.Link {
	bare := slices.Clone(links)
	for i, link := range bare {
		bare[i] = model.Link{ID: fold(link.ID)}
	}
	return bare
}
