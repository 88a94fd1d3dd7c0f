package state

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"muster/internal/lib/loose"
	"muster/internal/model"
)

var updateScenarios = flag.Bool("update", false, "rewrite the output in testdata/*.txt")

// TestScenarios runs testdata/*.txt. A line that starts with "> " is a step, the
// indented lines under it are its output, and every other line is commentary.
//
//	> COMMAND Field=value Field.Sub=["json"] ...   see scenarioCommands; ";" separates a list
//	> read KIND [ARG]                              see readingOf
//	> watch KIND [ARG]                             later steps say whether they woke it
//	> destroy SESSION | unquery ID | delta SERVICE INDEX | sleep DURATION | collect | restore
//	> jump DURATION | elect DURATION               the leader's clock is set; a new leader's is that far ahead
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no scenarios:", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := playScenario(t, string(want))
			if *updateScenarios {
				if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("-want +got (run with -update to accept):\n%s", diff)
			}
		})
	}
}

// These stand in for an agent's claim, whose own rules are tested with it.
var (
	putTestNodes = command("test.nodes", func(tx *Mutation, list []model.Node) (struct{}, error) {
		return struct{}{}, tx.putNodes(list...)
	})
	putTestOwner = command("test.owner", func(tx *Mutation, boot model.Boot) (struct{}, error) {
		owners.put(tx, boot.NodeID, &model.Owner{Boot: boot})
		return struct{}{}, nil
	})
)

var scenarioCommands = map[string]func(Proposer, any) (any, error){
	"register":   submitLoosely(Register),
	"deregister": submitLoosely(Deregister),
	"sync":       submitLoosely(SyncNode),
	"nodes":      submitLoosely(putTestNodes),
	"own":        submitLoosely(putTestOwner),
	"set":        submitLoosely(SetKey),
	"delete":     submitLoosely(DeleteKey),
	"session":    submitLoosely(CreateSession),
	"query":      submitLoosely(CreateQuery),
	"requery":    submitLoosely(UpdateQuery),
	"txn":        submitLoosely(Transact),
}

func submitLoosely[A, R any](c Command[A, R]) func(Proposer, any) (any, error) {
	return func(p Proposer, tree any) (any, error) {
		var arg A
		if unknown, err := loose.Decode(tree, &arg); err != nil || len(unknown) > 0 {
			panic(fmt.Sprint("bad step: ", err, unknown))
		}
		return c.Submit(context.Background(), p, arg)
	}
}

type scenario struct {
	t       *testing.T
	direct  *Direct
	watches []scenarioWatch
	out     strings.Builder
}

type scenarioWatch struct {
	name  string
	watch *Watch
}

func playScenario(t *testing.T, script string) string {
	s := &scenario{t: t, direct: &Direct{Store: NewStore(), Now: time.Unix(1e9, 0)}}
	_, err := RaiseLevel.Submit(t.Context(), s.direct, Level)
	s.must(err)
	for line := range strings.Lines(script) {
		if !strings.HasPrefix(line, "  ") {
			s.out.WriteString(line)
		}
		if step, ok := strings.CutPrefix(strings.TrimSpace(line), "> "); ok {
			s.step(step)
		}
	}
	return s.out.String()
}

func (s *scenario) sayf(format string, args ...any) { fmt.Fprintf(&s.out, "  "+format+"\n", args...) }

func (s *scenario) step(line string) {
	store := s.direct.Store
	before := store.Snapshot()
	verb, args, _ := strings.Cut(line, " ")
	kind, arg, _ := strings.Cut(args, " ")
	switch verb {
	case "read", "watch":
		r, ok := readingOf(kind, arg)
		if !ok {
			s.t.Fatalf("%s: unknown kind", line)
		}
		if verb == "watch" {
			s.watches = append(s.watches, scenarioWatch{args, store.Watch(r.topic)})
			return
		}
		s.sayValue(r.read(before))
		s.sayf("index %d", before.Index(r.topic))
		return
	case "delta":
		index, err := strconv.ParseUint(arg, 10, 64)
		s.must(err)
		if delta, known := before.InstancesSince(kind, index); known {
			s.sayValue(delta)
		} else {
			s.sayf("not known")
		}
		return
	case "sleep":
		pause, err := time.ParseDuration(args)
		s.must(err)
		s.direct.Now = s.direct.Now.Add(pause)
		return
	case "jump", "elect":
		by, err := time.ParseDuration(args)
		s.must(err)
		s.direct.Now = s.direct.Now.Add(by)
		if verb == "jump" {
			_, err = StepClock.Submit(s.t.Context(), s.direct, by)
		} else {
			_, err = ResumeClock.Submit(s.t.Context(), s.direct, struct{}{})
		}
		s.must(err)
	case "restore":
		store.Replace(reloaded(s.t, before))
	case "collect":
		_, err := Collect.Submit(s.t.Context(), s.direct, before.LastIndex())
		s.must(err)
	case "destroy":
		_, err := DestroySession.Submit(s.t.Context(), s.direct, args)
		s.must(err)
	case "unquery":
		s.sayResult(DeleteQuery.Submit(s.t.Context(), s.direct, args))
	default:
		s.sayResult(scenarioCommands[verb](s.direct, parseStep(args)))
	}
	s.sayChanges(before, store.Snapshot())
}

func (s *scenario) must(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scenario) sayValue(value any) {
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
		for _, item := range list.Seq2() {
			s.sayf("%s", show(item.Interface()))
		}
		return
	}
	s.sayf("%s", show(value))
}

func (s *scenario) sayResult(value any, err error) {
	if err != nil {
		s.sayf("%s: %v", model.KindOf(err), err)
		return
	}
	switch value := value.(type) {
	case bool:
		s.sayf("%v", value)
	case model.TxnOutcome:
		s.sayValue(value.Results)
		for _, failure := range value.Errors {
			s.sayf("op %d: %s", failure.OpIndex, failure.What)
		}
	}
}

func (s *scenario) sayChanges(before, after *Snapshot) {
	summary := "no change"
	if after.LastIndex() != before.LastIndex() {
		summary = fmt.Sprint("at ", after.LastIndex())
	}
	var woken []string
	for _, w := range s.watches {
		if signalled(w.watch) {
			woken = append(woken, w.name)
		}
	}
	if len(woken) > 0 {
		summary += "; woke " + strings.Join(woken, ", ")
	}
	s.sayf("%s", summary)
}

// parseStep turns the fields of a step into a tree for loose.Decode.
func parseStep(args string) any {
	if strings.Contains(args, " ; ") {
		var list []any
		for item := range strings.SplitSeq(args, " ; ") {
			list = append(list, parseStep(item))
		}
		return list
	}
	tree := map[string]any{}
	for field := range strings.FieldsSeq(args) {
		path, text, _ := strings.Cut(field, "=")
		names, parent := strings.Split(path, "."), tree
		name := names[len(names)-1]
		for _, step := range names[:len(names)-1] {
			if parent[step] == nil {
				parent[step] = map[string]any{}
			}
			parent = parent[step].(map[string]any)
		}
		var value any = text
		if name == "Value" {
			value = base64.StdEncoding.EncodeToString([]byte(text))
		} else if json.Valid([]byte(text)) {
			_ = json.Unmarshal([]byte(text), &value)
		}
		parent[name] = value
	}
	return tree
}

// reloaded returns a snapshot as another server would load it.
func reloaded(t interface{ Fatal(...any) }, s *Snapshot) *Snapshot {
	var saved bytes.Buffer
	if err := s.Save(&saved); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(&saved)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}
