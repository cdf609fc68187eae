// prefetch SERVER SECONDS KIND...: prints the IDs a second of each kind, in turn.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	ticketd "ticketd/sdk/go"
)

const chunk = 10_000

var (
	counter atomic.Int64
	sink    int64
)

func main() {
	client, err := ticketd.New(ticketd.Config{Servers: os.Args[1:2]})
	if err != nil {
		log.Fatal(err)
	}
	span, err := time.ParseDuration(os.Args[2] + "s")
	if err != nil {
		log.Fatal(err)
	}
	ctx, ids := context.Background(), client.Prefetch("orders")
	works := map[string]func(){
		"ticketd": func() {
			for range chunk {
				id, err := ids.Next(ctx)
				if err != nil {
					log.Fatal(err)
				}
				sink += id
			}
		},
		"baseline": func() {
			for range chunk {
				sink += time.Now().UnixNano() + counter.Add(1)
			}
		},
	}
	for _, kind := range os.Args[3:] {
		started, count := time.Now(), 0.0
		for ; time.Since(started) < span; count += chunk {
			works[kind]()
		}
		fmt.Println(kind, count/time.Since(started).Seconds())
	}
}
