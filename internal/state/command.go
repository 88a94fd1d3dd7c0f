package state

import (
	"context"
	"fmt"
	"reflect"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// A Command is one kind of change, with an argument A and a result R. Its name
// and the fields of A and R are part of the log format: never reuse a name.
type Command[A, R any] struct {
	name    string
	level   int
	apply   func(*Mutation, A) (R, error)
	inspect inspector // nil if an argument has nothing to look at
}

// anyCommand is what applying the log needs of a command, whatever its types.
// An error from run means that the bytes are not of this version; a command's
// own failure is in the result.
type anyCommand interface {
	run(tx *Mutation, arg codec.Raw) (Result, error)
	recall(o outcome) Result
}

var commands = map[string]anyCommand{}

// command declares a command of the first level. If apply returns an error, all
// that it wrote is undone.
func command[A, R any](name string, apply func(*Mutation, A) (R, error)) Command[A, R] {
	return commandAt(1, name, apply)
}

// commandAt declares a command that was added at a level.
func commandAt[A, R any](level int, name string, apply func(*Mutation, A) (R, error)) Command[A, R] {
	if commands[name] != nil {
		panic("state: command declared twice: " + name)
	}
	c := Command[A, R]{name: name, level: level, apply: apply, inspect: inspectorOf(reflect.TypeFor[A]())}
	commands[name] = c
	return c
}

// A Proposal is a command with its argument, ready for the log.
type Proposal struct {
	_       struct{} `cbor:",toarray"`
	Command string
	Arg     codec.Raw
	ID      RequestID
	Level   int `cbor:"-"` // what the state must have reached first
}

// Result is what applying a proposal gave.
type Result struct {
	Value any
	Err   error
}

// A Proposer puts a proposal in the log, and returns its Result's fields once it
// is applied. It fails with model.ErrNoLeader if the proposal certainly will not
// be applied, and with model.ErrUncertain if it still may be.
type Proposer interface {
	Propose(context.Context, Proposal) (any, error)
}

// Proposal pairs the command with an argument. It fails with model.ErrInvalid if
// the argument could not be stored.
func (c Command[A, R]) Proposal(arg A) (Proposal, error) {
	level, err := c.levelOf(arg)
	if err != nil {
		return Proposal{}, err
	}
	raw, err := codec.Marshal(arg)
	if err == nil {
		// Some values encode and do not decode, and in the log one would stop every server.
		err = codec.UnmarshalStrict(raw, new(A))
	}
	if err != nil {
		return Proposal{}, model.ErrInvalid.Errorf("encode %s: %w", c.name, err)
	}
	return Proposal{Command: c.name, Arg: raw, Level: level}, nil
}

func (c Command[A, R]) levelOf(arg A) (int, error) {
	if c.inspect == nil {
		return c.level, nil
	}
	level := c.level
	err := c.inspect(reflect.ValueOf(arg), &level)
	return level, err
}

// Submit proposes the command and waits for its result.
func (c Command[A, R]) Submit(ctx context.Context, proposer Proposer, arg A) (R, error) {
	var result R
	proposal, err := c.Proposal(arg)
	if err != nil {
		return result, err
	}
	value, err := proposer.Propose(ctx, proposal)
	result, ok := value.(R)
	if !ok && value != nil && err == nil {
		return result, model.ErrFailed.Errorf("the result of %s is a %T, not a %T", c.name, value, result)
	}
	return result, err
}

func (c Command[A, R]) run(tx *Mutation, raw codec.Raw) (Result, error) {
	var arg A
	if err := codec.UnmarshalStrict(raw, &arg); err != nil {
		return Result{}, fmt.Errorf("command %q is not one this version can read: %w", c.name, err)
	}
	var value R
	err := tx.atomically(func() (err error) {
		value, err = c.apply(tx, arg)
		return err
	})
	return Result{Value: value, Err: err}, nil
}

func (c Command[A, R]) recall(o outcome) Result {
	var value R
	if err := codec.Unmarshal(o.Value, &value); err != nil {
		return Result{Err: fmt.Errorf("remembered result of %q: %w", c.name, err)}
	}
	if o.Err != nil {
		return Result{Value: value, Err: o.Err}
	}
	return Result{Value: value}
}
