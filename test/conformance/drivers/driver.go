// The Go client's driver. ../README.md has the protocol.
package main

import (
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

type command struct {
	Tag, Count                                     int
	ID                                             int64 `json:",string"`
	Call, Sequence, Key, Scope, Date, Period, Text string
	Options                                        options
	Sequences                                      []struct{ Name, Strategy, Template string }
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
	switch c.Call {
	case "open":
		opened, err := open(c.Options)
		current.Store(opened)
		return nil, err
	case "fake":
		sequences := map[string]ticketd.FakeSequence{}
		for _, s := range c.Sequences {
			sequences[s.Name] = ticketd.FakeSequence{Strategy: s.Strategy, Template: s.Template}
		}
		current.Store(ticketd.NewFake(sequences))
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
		e, err := client.Assign(ctx, c.Sequence, ticketd.Document{Key: c.Key, Scope: c.Scope, Date: c.Date})
		return object{"number": text(e.Number), "text": e.Text, "period": e.Period, "assignedAtMs": e.AssignedAt.UnixMilli()}, err
	case "nextText":
		drawn, err := client.NextText(ctx, c.Sequence)
		return object{"id": text(drawn.ID), "text": drawn.Text}, err
	case "toText":
		return client.ToText(ctx, c.Sequence, ticketd.ScopedID{ID: c.ID, Scope: c.Scope, Period: c.Period})
	case "parseText":
		parsed, err := client.ParseText(ctx, c.Sequence, c.Text, c.Scope)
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
			value, err := carryOut(context.Background(), current.Load(), c)
			reply := object{"tag": c.Tag, "value": value}
			if e, ok := errors.AsType[*ticketd.Error](err); ok {
				reply["error"] = object{"reason": e.Reason, "message": e.Message, "retryAfterMs": e.RetryAfter.Milliseconds()}
			} else if err != nil {
				panic(err)
			}
			output.Lock()
			defer output.Unlock()
			_ = json.NewEncoder(os.Stdout).Encode(reply)
		}()
	}
}
