// Prints an ID for each sequence name on stdin.
//
//	go generate && go build
//	echo default | ./ticketd-example 127.0.0.1:50051       # a proxy, or one server
//	echo default | ./ticketd-example dns:///ticketd:50051  # every server, directly
package main

//go:generate npx buf generate

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	ticketdv1 "ticketd-example/gen/ticketd/v1"
)

//go:embed service-config.json
var serviceConfig string

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: echo SEQUENCE | ticketd-example TARGET")
	}
	target := os.Args[1]
	options := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}
	if strings.HasPrefix(target, "dns:") {
		// grpc-go pings no sooner than after 10 s of silence.
		pings := keepalive.ClientParameters{Time: 10 * time.Second, Timeout: time.Second, PermitWithoutStream: true}
		options = append(options, grpc.WithDefaultServiceConfig(serviceConfig), grpc.WithKeepaliveParams(pings))
	}
	channel, err := grpc.NewClient(target, options...)
	if err != nil {
		log.Fatal(err)
	}
	defer channel.Close()
	ids := ticketdv1.NewIdServiceClient(channel)

	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		response, err := ids.Next(ctx, &ticketdv1.NextRequest{Sequence: strings.TrimSpace(lines.Text())})
		cancel()
		if err != nil {
			fmt.Println("failed:", err)
		} else {
			fmt.Println(response.GetId())
		}
	}
}
