// Prints an ID for each sequence name on stdin.
//
//	echo default | go run . 127.0.0.1:50051
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	ticketd "ticketd/sdk/go"
)

func main() {
	client, err := ticketd.New(ticketd.Config{Servers: os.Args[1:]})
	if err != nil {
		log.Fatalf("usage: echo SEQUENCE | go run . SERVER...\n%v", err)
	}
	defer client.Close()

	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		id, err := client.Next(context.Background(), strings.TrimSpace(lines.Text()))
		if err != nil {
			fmt.Println("failed:", err)
		} else {
			fmt.Println(id)
		}
	}
}
