// Command centrifuge serves Centrifuge on loopback, with its history in memory.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/centrifugal/centrifuge"
)

const (
	user        = "tester"
	historySize = 10_000
	historyTTL  = 10 * time.Minute
)

var (
	port    = flag.Int("port", 0, "the port on 127.0.0.1")
	token   = flag.String("token", "", "what a client must log in with, if anything")
	refusal = flag.String("refusal", "", "the words with which a login or a channel is refused")
)

func logIn(_ context.Context, event centrifuge.ConnectEvent) (centrifuge.ConnectReply, error) {
	if *token != "" && event.Token != *token {
		return centrifuge.ConnectReply{}, centrifuge.Disconnect{Code: centrifuge.DisconnectInvalidToken.Code, Reason: *refusal}
	}
	return centrifuge.ConnectReply{Credentials: &centrifuge.Credentials{UserID: user}}, nil
}

func subscribe(event centrifuge.SubscribeEvent, reply centrifuge.SubscribeCallback) {
	if event.Channel == "secret" {
		reply(centrifuge.SubscribeReply{}, &centrifuge.Error{Code: centrifuge.ErrorPermissionDenied.Code, Message: *refusal})
		return
	}
	reply(centrifuge.SubscribeReply{Options: centrifuge.SubscribeOptions{EnableRecovery: true}}, nil)
}

// handle serves one of the test kit's commands, each of which is about a channel.
func handle(pattern string, command func(channel string, body []byte) (any, error)) {
	http.HandleFunc(pattern, func(response http.ResponseWriter, request *http.Request) {
		var answer any
		body, err := io.ReadAll(request.Body)
		if err == nil {
			answer, err = command(request.PathValue("channel"), body)
		}
		if err != nil {
			http.Error(response, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(response, answer)
	})
}

func main() {
	flag.Parse()
	node, err := centrifuge.New(centrifuge.Config{})
	if err != nil {
		log.Fatal(err)
	}
	history := centrifuge.WithHistory(historySize, historyTTL)
	node.OnConnecting(logIn)
	node.OnConnect(func(client *centrifuge.Client) {
		client.OnSubscribe(subscribe)
		client.OnPublish(func(event centrifuge.PublishEvent, reply centrifuge.PublishCallback) {
			result, err := node.Publish(event.Channel, event.Data, history)
			reply(centrifuge.PublishReply{Result: &result}, err)
		})
	})
	if err := node.Run(); err != nil {
		log.Fatal(err)
	}

	http.Handle("/connection/websocket", centrifuge.NewWebsocketHandler(node, centrifuge.WebsocketConfig{}))
	handle("POST /publish/{channel}", func(channel string, body []byte) (any, error) {
		return node.Publish(channel, body, history)
	})
	handle("POST /listeners/{channel}", func(channel string, _ []byte) (any, error) {
		return node.Hub().NumSubscribers(channel), nil
	})
	handle("POST /end/{channel}", func(channel string, _ []byte) (any, error) {
		return "", node.Unsubscribe(user, channel)
	})
	log.Fatal(http.ListenAndServe(fmt.Sprintf("127.0.0.1:%d", *port), nil))
}
