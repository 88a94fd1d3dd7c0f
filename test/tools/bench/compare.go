//go:build linux

package main

import (
	"cmp"
	"errors"
	"flag"
	"regexp"
	"slices"
	"strings"
)

// Programs take turns, so that a slow spell of the machine falls on all of them.
var rounds = flag.Int("rounds", 3, "how many turns each program gets at a load")

// samples are one program's results for one row.
type samples []sample

func (s *samples) add(got sample, err error) error {
	*s = append(*s, got)
	return err
}

// median is nil if the program was not measured. It carries every round's errors.
func (s samples) median() *sample {
	if len(s) == 0 {
		return nil
	}
	middle := slices.SortedFunc(slices.Values(s), func(a, b sample) int { return cmp.Compare(a.value, b.value) })[len(s)/2]
	middle.errors = 0
	for _, each := range s {
		middle.errors += each.errors
	}
	return &middle
}

// contenders are the programs that are running. Those left out are nil.
type contenders struct {
	muster, consul *cluster
	etcds          []etcdCluster
}

func runTable() error {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	table := slices.DeleteFunc(rows(), func(r *row) bool { return !wanted.MatchString(r.name) })
	shared := slices.DeleteFunc(slices.Clone(table), func(r *row) bool { return r.alone })
	err = withClusters(func(all contenders) error {
		if err := recordAnswers(all.muster.client); err != nil {
			return err
		}
		return withFloor(func() error {
			binaries := strings.FieldsFunc(*etcd, func(r rune) bool { return r == ',' })
			return withEtcds(binaries, nil, func(running []etcdCluster) error {
				all.etcds = running
				return all.measure(shared...)
			})
		})
	})
	for _, r := range table {
		if r.alone && err == nil {
			err = withClusters(func(all contenders) error { return all.measure(r) })
		}
	}
	if err == nil {
		printComparison(table)
	}
	return err
}

func withClusters(work func(contenders) error) error {
	return withWeb(*muster, func(ours *cluster) error {
		if *consul == "" {
			return work(contenders{muster: ours})
		}
		return withWeb(*consul, func(theirs *cluster) error { return work(contenders{muster: ours, consul: theirs}) })
	})
}

// withWeb is withCluster with the service web registered.
func withWeb(binary string, work func(*cluster) error) error {
	return withCluster(binary, func(c *cluster) error {
		if _, err := register(c.client.httpAddr(), 0, instances, hundreds); err != nil {
			return err
		}
		return work(c)
	})
}

func (all contenders) measure(table ...*row) error {
	for _, r := range table {
		progress("%s", r.name)
		turns := *rounds
		if r.unit != perSecond {
			turns = 1 // these repeat by themselves, or need not
		}
		for range turns {
			if err := all.takeTurns(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (all contenders) takeTurns(r *row) error {
	saved := all.muster.profile(r)
	err := errors.Join(r.muster.add(r.cluster(all.muster)), saved())
	if err == nil && r.floor != nil {
		err = r.reference("floor").add(measure(r.floor, connections))
	}
	for _, each := range all.etcds {
		if err == nil && r.etcd != nil {
			err = r.reference("etcd " + each.version).add(r.etcd(each.client))
		}
	}
	if err == nil && all.consul != nil {
		err = r.consul.add(r.cluster(all.consul))
	}
	return err
}
