//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
)

// order is one step for an agent.
type order struct {
	Verb       verb
	Mode       lockdir.Mode  // of lock and churn
	Hold       time.Duration // of compete and churn
	Goroutines int           // of churn
}

type verb int

const (
	ping    verb = iota // replies
	lock                // replies before it asks, and at the grant
	unlock              // does not reply, so that only the next holder wakes
	compete             // replies before it asks, and at the end of the contest
	hoard               // takes the trial's N other keys for good, and replies
	claim               // asks for all of those keys at once, and replies at the last grant
	churn               // starts goroutines that take the key again and again, and replies
)

type reply struct {
	GrantedAt time.Duration
	Tally     tally
}

// serve is the life of an agent.
func (t *trial) serve() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	say := func(r reply) { check(out.Encode(r)) }
	t.handle("warm-"+strconv.Itoa(os.Getpid()), store.Exclusive).cycle()
	say(reply{})
	var held []releaser
	var mode lockdir.Mode
	for {
		var o order
		err := in.Decode(&o)
		if errors.Is(err, io.EOF) {
			return
		}
		check(err)
		switch o.Verb {
		case ping:
			say(reply{})
		case lock:
			take := t.handle(key, o.Mode)
			say(reply{})
			lease := take()
			at := now()
			held, mode = append(held[:0], lease), o.Mode
			t.board.enter(mode)
			say(reply{GrantedAt: at})
		case unlock:
			t.board.handOver(mode)
			releaseAll(held)
		case compete:
			take := t.handle(key, store.Exclusive)
			say(reply{})
			say(reply{Tally: t.compete(take, o.Hold)})
		case hoard:
			held = t.takeAll(otherKeys(t.N), store.Exclusive)
			say(reply{})
		case claim:
			held = t.takeAtOnce(otherKeys(t.N))
			say(reply{GrantedAt: now()})
		case churn:
			for range o.Goroutines {
				go t.churn(t.handle(key, o.Mode), o.Mode, o.Hold)
			}
			say(reply{})
		}
	}
}

// agent is another process that uses the trial's contender as it is told.
type agent struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
	waiting bool
}

// hire starts n agents, and returns when each has used the contender once.
func (t *trial) hire(n int) []*agent {
	s := t.spec
	s.Agent = true
	agents := make([]*agent, n)
	for i := range agents {
		cmd := s.command(background)
		cmd.ExtraFiles = []*os.File{t.board.file}
		agents[i] = &agent{cmd: cmd, in: must(cmd.StdinPipe()), out: json.NewDecoder(must(cmd.StdoutPipe()))}
		check(cmd.Start())
	}
	for _, a := range agents {
		a.hear()
	}
	t.agents = append(t.agents, agents...)
	return agents
}

// dismissAgents kills those that wait, and lets the rest finish their profiles.
func (t *trial) dismissAgents() {
	t.board.over.Store(true)
	for _, a := range t.agents {
		if a.waiting {
			a.kill()
		}
	}
	for _, a := range t.agents {
		_ = a.in.Close() // it is closed already if the agent was reaped
	}
	for _, a := range t.agents {
		_ = a.cmd.Wait() // some were killed
	}
}

func (a *agent) tell(o order) { check(json.NewEncoder(a.in).Encode(o)) }

func (a *agent) hear() (r reply) {
	check(a.out.Decode(&r))
	return r
}

func (a *agent) call(o order) {
	a.tell(o)
	a.hear()
}

// lock returns when the agent holds the key.
func (a *agent) lock(mode lockdir.Mode) {
	a.call(order{Verb: lock, Mode: mode})
	a.granted()
}

// queue returns when the agent has asked for the key, and sleeps.
func (a *agent) queue(mode lockdir.Mode) {
	a.call(order{Verb: lock, Mode: mode})
	a.waiting = true
	awaitSleep(a.cmd.Process.Pid)
}

// granted waits for the agent's grant, and returns its time.
func (a *agent) granted() time.Duration {
	a.waiting = false
	return a.hear().GrantedAt
}

func (a *agent) kill() { check(a.cmd.Process.Kill()) }

// queueUp makes the trial's N processes wait for the key.
func (t *trial) queueUp(mode lockdir.Mode) {
	for _, a := range t.hire(t.N) {
		a.queue(mode)
	}
}
