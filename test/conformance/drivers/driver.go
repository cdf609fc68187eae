// The Go client's driver. ../README.md has the protocol.
package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	ticketd "ticketd/sdk/go"
)

type object = map[string]any

type options struct {
	Servers, FallbackServers []string
	Token, ClusterID         string
	TimeoutMs, HedgeAfterMs  time.Duration
	TLS                      *struct{ CA, Cert, Key, ServerName string }
}

type sequence struct {
	ticketd.FakeSequence
	Name       string
	Start, Max int64 `json:",string"`
}

type command struct {
	Tag, Count                              int
	ID, Number                              int64 `json:",string"`
	Call, Sequence, Key, Date, Period, Text string
	Scope                                   *string
	On                                      bool
	TimeoutMs                               time.Duration
	Options                                 options
	Sequences                               []sequence
	Documents                               []ticketd.Document
}

var current atomic.Pointer[ticketd.Client]

func open(o options) (*ticketd.Client, error) {
	config := ticketd.Config{
		Servers: o.Servers, FallbackServers: o.FallbackServers, Token: o.Token, ClusterID: o.ClusterID,
		Timeout: o.TimeoutMs * time.Millisecond, HedgeAfter: o.HedgeAfterMs * time.Millisecond,
	}
	if o.TLS != nil {
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: o.TLS.ServerName}
		config.TLS.RootCAs.AppendCertsFromPEM([]byte(o.TLS.CA))
		if pair, err := tls.X509KeyPair([]byte(o.TLS.Cert), []byte(o.TLS.Key)); err == nil {
			config.TLS.Certificates = []tls.Certificate{pair}
		}
	}
	return ticketd.New(config)
}

func text(id int64) string { return strconv.FormatInt(id, 10) }

func repeat(count int, next func() (int64, error)) ([]string, error) {
	var ids []string
	for range count {
		id, err := next()
		if err != nil {
			return nil, err
		}
		ids = append(ids, text(id))
	}
	return ids, nil
}

func fake(sequences []sequence) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = cause.(error)
		}
	}()
	byName := map[string]ticketd.FakeSequence{}
	for _, s := range sequences {
		s.FakeSequence.Start, s.FakeSequence.Max = s.Start, s.Max
		byName[s.Name] = s.FakeSequence
	}
	current.Store(ticketd.NewFake(byName))
	return nil
}

func entryOf(e ticketd.Entry, err error) (object, error) {
	return object{
		"number": text(e.Number), "firstNumber": text(e.FirstNumber), "text": e.Text, "key": e.Key, "scope": e.Scope,
		"period": e.Period, "date": e.Date, "kind": e.Kind, "caller": e.Caller, "imported": e.Imported,
		"assignedAtMs": max(0, e.AssignedAt.UnixMilli()),
	}, err
}

func replyOf(value any, err error) object {
	if e, ok := errors.AsType[*ticketd.Error](err); ok {
		return object{"error": object{"reason": e.Reason, "message": e.Message, "retryAfterMs": e.RetryAfter.Milliseconds()}}
	} else if err != nil {
		panic(err)
	}
	return object{"value": value}
}

func running() []string {
	stacks := make([]byte, 1<<20)
	others := []string{}
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if !strings.Contains(stack, "main.main") {
			others = append(others, stack)
		}
	}
	return others
}

func carryOut(ctx context.Context, client *ticketd.Client, c command) (any, error) {
	if c.TimeoutMs > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.TimeoutMs*time.Millisecond)
		defer cancel()
	}
	scope := *cmp.Or(c.Scope, new(""))
	switch c.Call {
	case "open":
		opened, err := open(c.Options)
		current.Store(opened)
		return nil, err
	case "fake":
		return nil, fake(c.Sequences)
	case "outage":
		client.SetOutage(c.On)
	case "next":
		return repeat(c.Count, func() (int64, error) { return client.Next(ctx, c.Sequence) })
	case "prefetch":
		return repeat(c.Count, func() (int64, error) { return client.Prefetch(c.Sequence).Next(ctx) })
	case "nextBatch":
		ids, err := client.NextBatch(ctx, c.Sequence, c.Count)
		var texts []string
		for _, id := range ids {
			texts = append(texts, text(id))
		}
		return texts, err
	case "assign":
		return entryOf(client.Assign(ctx, c.Sequence, ticketd.Document{Key: c.Key, Scope: scope, Date: c.Date}))
	case "assignBatch":
		results, err := client.AssignBatch(ctx, c.Sequence, c.Documents)
		if results == nil {
			return nil, err
		}
		all := []object{}
		for _, result := range results {
			one, err := entryOf(result.Entry, result.Err)
			if err != nil {
				one = replyOf(nil, err)
			}
			all = append(all, one)
		}
		return all, nil
	case "lastNumber":
		return entryOf(client.LastNumber(ctx, c.Sequence, ticketd.Place{Scope: scope, Date: c.Date}))
	case "findNumber":
		return entryOf(client.FindNumber(ctx, c.Sequence, ticketd.Query{Key: c.Key, Number: c.Number, Scope: scope, Date: c.Date}))
	case "listNumbers":
		all := []object{}
		for entry, err := range client.ListNumbers(ctx, c.Sequence, ticketd.Filter{Scope: c.Scope, Date: c.Date}) {
			one, err := entryOf(entry, err)
			if err != nil {
				return nil, err
			}
			all = append(all, one)
		}
		return all, nil
	case "nextText":
		drawn, err := client.NextText(ctx, c.Sequence)
		return object{"id": text(drawn.ID), "text": drawn.Text}, err
	case "toText":
		return client.ToTextOn(ctx, c.Sequence, ticketd.ScopedID{ID: c.ID, Scope: scope, Period: c.Period}, c.Date)
	case "parseText":
		parsed, err := client.ParseText(ctx, c.Sequence, c.Text, scope)
		return object{"id": text(parsed.ID), "scope": parsed.Scope, "period": parsed.Period}, err
	case "clusterId":
		return client.ClusterID(), nil
	case "close":
		if client != nil {
			return nil, client.Close()
		}
	case "running":
		return running(), nil
	}
	return nil, nil
}

func main() {
	var output sync.Mutex
	for commands := json.NewDecoder(os.Stdin); commands.More(); {
		var c command
		if err := commands.Decode(&c); err != nil {
			panic(err)
		}
		go func() {
			reply := replyOf(carryOut(context.Background(), current.Load(), c))
			reply["tag"] = c.Tag
			output.Lock()
			defer output.Unlock()
			_ = json.NewEncoder(os.Stdout).Encode(reply)
		}()
	}
}
