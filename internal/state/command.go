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
//
// Go compiles a generic type's methods again for each A and R, so the work is in untypedCommand.
type Command[A, R any] struct{ untyped *untypedCommand }

type untypedCommand struct {
	name        string
	level       int
	arg, result reflect.Type
	inspect     inspector // nil if an argument has nothing to look at
	// apply takes a pointer to the argument.
	apply func(tx *Mutation, arg any) (any, error)
}

var commands = map[string]*untypedCommand{}

// command declares a command of the first level. If apply returns an error, all
// that it wrote is undone.
func command[A, R any](name string, apply func(*Mutation, A) (R, error)) Command[A, R] {
	return commandAt(1, name, apply)
}

// commandAt declares a command that was added at a level.
func commandAt[A, R any](level int, name string, apply func(*Mutation, A) (R, error)) Command[A, R] {
	return Command[A, R]{declareCommand(&untypedCommand{
		name: name, level: level, arg: reflect.TypeFor[A](), result: reflect.TypeFor[R](),
		apply: func(tx *Mutation, arg any) (any, error) { return apply(tx, *arg.(*A)) },
	})}
}

func declareCommand(c *untypedCommand) *untypedCommand {
	if commands[c.name] != nil {
		panic("state: command declared twice: " + c.name)
	}
	c.inspect = inspectorOf(c.arg)
	commands[c.name] = c
	return c
}

// A Proposal is a command with its argument, ready for the log.
type Proposal struct {
	_       struct{} `cbor:",toarray"`
	Command string
	Arg     codec.Raw
	ID      RequestID
	Level   int `cbor:"-"` // what the state must have reached first
	// Author may be set only once the state has reached level 2.
	Author model.Author `cbor:"-"`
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
func (c Command[A, R]) Proposal(arg A) (Proposal, error) { return c.untyped.proposal(arg) }

// Submit proposes the command and waits for its result.
func (c Command[A, R]) Submit(ctx context.Context, proposer Proposer, arg A) (R, error) {
	value, err := c.untyped.submit(ctx, proposer, arg)
	result, _ := value.(R) // there may be none, with an error
	return result, err
}

func (c *untypedCommand) proposal(arg any) (Proposal, error) {
	level := c.level
	if c.inspect != nil {
		if err := c.inspect(reflect.ValueOf(arg), &level); err != nil {
			return Proposal{}, err
		}
	}
	raw, err := codec.Marshal(arg)
	if err == nil {
		// Some values encode and do not decode, and in the log one would stop every server.
		err = codec.UnmarshalStrict(raw, reflect.New(c.arg).Interface())
	}
	if err != nil {
		return Proposal{}, model.ErrInvalid.Errorf("encode %s: %w", c.name, err)
	}
	return Proposal{Command: c.name, Arg: raw, Level: level}, nil
}

func (c *untypedCommand) submit(ctx context.Context, proposer Proposer, arg any) (any, error) {
	proposal, err := c.proposal(arg)
	if err != nil {
		return nil, err
	}
	value, err := proposer.Propose(ctx, proposal)
	if err == nil && value != nil && !reflect.TypeOf(value).AssignableTo(c.result) {
		return nil, model.ErrFailed.Errorf("the result of %s is a %T, not a %v", c.name, value, c.result)
	}
	return value, err
}

// run applies the command. An error means that the bytes are not of this version; the
// command's own failure is in the result.
func (c *untypedCommand) run(tx *Mutation, raw codec.Raw) (Result, error) {
	arg := reflect.New(c.arg).Interface()
	if err := codec.UnmarshalStrict(raw, arg); err != nil {
		return Result{}, fmt.Errorf("command %q is not one this version can read: %w", c.name, err)
	}
	var value any
	err := tx.atomically(func() (err error) {
		value, err = c.apply(tx, arg)
		return err
	})
	return Result{Value: value, Err: err}, nil
}

func (c *untypedCommand) recall(o outcome) Result {
	value := reflect.New(c.result)
	if err := codec.Unmarshal(o.Value, value.Interface()); err != nil {
		return Result{Err: fmt.Errorf("remembered result of %q: %w", c.name, err)}
	}
	if o.Err != nil {
		return Result{Value: value.Elem().Interface(), Err: o.Err}
	}
	return Result{Value: value.Elem().Interface()}
}
