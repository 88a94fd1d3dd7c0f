package state

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

// A reading is one result that can be read and watched, as tests name it.
type reading struct {
	topic Topic
	read  func(*Snapshot) any
}

func readingOf(kind, arg string) (reading, bool) {
	status, inEU := model.Status(arg), map[string]string{"zone": "eu"}
	r, ok := map[string]reading{
		"nodes":    {NodesTopic(), func(s *Snapshot) any { return s.Nodes() }},
		"services": {ServiceNamesTopic(), func(s *Snapshot) any { return s.ServiceNames() }},
		"node": {NodeServicesTopic(arg), func(s *Snapshot) any {
			detail := s.NamedNodeDetail(arg)
			detail.Checks = nil
			return detail
		}},
		"detail":         {NamedNodeDetailTopic(arg), func(s *Snapshot) any { return s.NamedNodeDetail(arg) }},
		"detail-by-key":  {NodeDetailTopic(arg), func(s *Snapshot) any { return s.NodeDetail(arg) }},
		"service":        {ServiceTopic(arg), func(s *Snapshot) any { return s.BareInstances(arg) }},
		"instances":      {AllInstancesTopic(), func(s *Snapshot) any { return slices.Collect(s.AllInstances()) }},
		"health":         {ServiceHealthTopic(arg), func(s *Snapshot) any { return s.Instances(arg) }},
		"address":        {AddressTopic(arg), func(s *Snapshot) any { return s.AddressHolders(arg) }},
		"node-checks":    {NodeChecksTopic(arg), func(s *Snapshot) any { return s.NodeChecks(arg) }},
		"service-checks": {ServiceChecksTopic(arg), func(s *Snapshot) any { return s.ServiceChecks(arg, nil) }},
		"status":         {StatusTopic(status), func(s *Snapshot) any { return s.ChecksWithStatus(status, nil) }},
		"status-in-eu":   {StatusAndMetaTopic(status), func(s *Snapshot) any { return s.ChecksWithStatus(status, inEU) }},
		"key":            {KeyTopic(arg), func(s *Snapshot) any { return s.Key(arg) }},
		"prefix":         {KeyPrefixTopic(arg), func(s *Snapshot) any { return s.KeysUnder(arg) }},
		"sessions":       {SessionsTopic(), func(s *Snapshot) any { return s.Sessions() }},
		"locks":          {LocksTopic(), func(s *Snapshot) any { return slices.Collect(s.Locks()) }},
		"catalog": {CatalogTopic(), func(s *Snapshot) any {
			var details []model.NodeDetail
			for _, node := range s.Nodes() {
				details = append(details, s.NodeDetail(node.Key()))
			}
			return details
		}},
		"session":       {SessionTopic(arg), func(s *Snapshot) any { return s.Session(arg) }},
		"node-sessions": {NodeSessionsTopic(arg), func(s *Snapshot) any { return s.NodeSessions(arg) }},
		"queries":       {QueriesTopic(), func(s *Snapshot) any { return s.Queries() }},
		"query":         {QueryTopic(arg), func(s *Snapshot) any { return s.Query(arg) }},
		"resolved": {QueriesTopic(), func(s *Snapshot) any {
			query, err := s.ResolveQuery(arg)
			if err != nil {
				return err.Error()
			}
			return query
		}},
		"coordinate":          {NodeCoordinateTopic(arg), func(s *Snapshot) any { return s.NodeCoordinate(arg) }},
		"coordinates-by-meta": {CoordinatesTopic(), func(s *Snapshot) any { return []any{s.Coordinates(nil), s.Coordinates(inEU)} }},
	}[kind]
	return r, ok
}

func signalled(w *Watch) bool {
	select {
	case <-w.C:
		return true
	default:
		return false
	}
}

// show writes a value on one line, without its empty fields. Indexes are written
// as @create/modify.
func show(value any) string {
	switch value := value.(type) {
	case nil:
		return "nil"
	case []byte:
		return string(value)
	case time.Duration:
		return value.String()
	case model.Indexes:
		return fmt.Sprintf("@%d/%d", value.CreateIndex, value.ModifyIndex)
	}
	var parts []string
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return "nil"
		}
		return show(v.Elem().Interface())
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, show(item.Interface()))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Map:
		for key, item := range v.Seq2() {
			parts = append(parts, key.String()+":"+show(item.Interface()))
		}
		slices.Sort(parts)
	case reflect.Struct:
		for field, item := range v.Fields() {
			if !field.IsExported() {
				continue
			}
			switch text := show(item.Interface()); {
			case item.IsZero() || text == "[]" || text == "{}":
			case field.Anonymous:
				parts = append(parts, text)
			default:
				parts = append(parts, field.Name+"="+text)
			}
		}
	default:
		return fmt.Sprint(value)
	}
	return "{" + strings.Join(parts, " ") + "}"
}
