package ticketd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
)

// attempt is a request's turn at one server.
type attempt struct {
	*exchange
	server  *server
	paid    bool // Out of the budget.
	failure *Error
}

type attempts []*attempt

func (as attempts) where(keep func(*attempt) bool) attempts {
	return slices.DeleteFunc(slices.Clone(as), func(a *attempt) bool { return !keep(a) })
}

func (as attempts) all(holds func(*attempt) bool) bool { return len(as.where(holds)) == len(as) }

func (as attempts) pending() attempts {
	return as.where(func(a *attempt) bool { return a.failure == nil })
}

func (as attempts) on(s *server) attempts {
	return as.where(func(a *attempt) bool { return a.server == s })
}

// latest has the last attempt on each server.
func (as attempts) latest() attempts {
	return as.where(func(a *attempt) bool { same := as.on(a.server); return same[len(same)-1] == a })
}

// chief is the failure that tells the caller most, if there is any.
func (as attempts) chief() (chief *Error) {
	for _, a := range as {
		if a.failure != nil && (chief == nil || a.failure.weight() > chief.weight()) {
			chief = a.failure
		}
	}
	return chief
}

func (as attempts) hasFirmRefusal() bool {
	chief := as.chief()
	return chief != nil && chief.firm()
}

// describe says what has happened at each server. A message that several gave stands once.
func (as attempts) describe(f *failover) string {
	var said groups
	for _, a := range as.latest() {
		if a.failure == nil {
			said.add("silent", a.server.label)
		} else {
			said.add(a.failure.Message, a.server.label)
		}
	}
	for _, s := range f.inUse() {
		if len(as.on(s)) == 0 {
			said.add(cmp.Or(s.failure, "not asked"), s.label)
		}
	}
	for _, l := range f.listed {
		if len(l.servers) == 0 {
			said.add(l.failure, l.String())
		}
	}
	return said.format("%s: %s")
}

// combined is one error for them all.
func (as attempts) combined(f *failover) *Error {
	err := newError(ReasonNoServer, codes.Unavailable, "no server could serve the call: %s", as.describe(f))
	if chief := as.chief(); chief != nil && !chief.unreachable() {
		err.Reason, err.Code = chief.Reason, chief.Code
	}
	return err
}

// groups are servers, by what they said.
type groups []group

type group struct {
	text   string
	labels []string
}

func (gs *groups) add(text, label string) {
	at := slices.IndexFunc(*gs, func(g group) bool { return g.text == text })
	if at < 0 {
		at, *gs = len(*gs), append(*gs, group{text: text})
	}
	(*gs)[at].labels = append((*gs)[at].labels, label)
}

// format gives each group's labels, and then its text, to the pattern.
func (gs groups) format(pattern string) string {
	var parts []string
	for _, g := range gs {
		parts = append(parts, fmt.Sprintf(pattern, strings.Join(g.labels, ", "), g.text))
	}
	return strings.Join(parts, "; ")
}
