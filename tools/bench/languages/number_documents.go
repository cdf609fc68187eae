// number_documents SERVER SEQUENCE COUNT SCOPE...: prints the documents a second of each scope, in turn.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	ticketd "ticketd/sdk/go"
)

func main() {
	client, err := ticketd.New(ticketd.Config{Servers: os.Args[1:2]})
	if err != nil {
		log.Fatal(err)
	}
	count, err := strconv.Atoi(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	for _, scope := range os.Args[4:] {
		documents := make([]ticketd.Document, count)
		for at := range documents {
			documents[at] = ticketd.Document{Key: fmt.Sprintf("%036d", at), Scope: scope, Date: "2026-03-31"}
		}
		started := time.Now()
		results, err := client.AssignBatch(context.Background(), os.Args[2], documents)
		if err != nil || results[count-1].Entry.Number != int64(count) {
			log.Fatal("the documents are not numbered in order: ", err)
		}
		fmt.Println("ticketd", float64(count)/time.Since(started).Seconds())
	}
}
