// Command khatru serves a khatru relay on loopback, with its data in the working folder.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/fiatjaf/eventstore"
	"github.com/fiatjaf/eventstore/badger"
	"github.com/fiatjaf/eventstore/sqlite3"
	"github.com/fiatjaf/khatru"
)

// No limit is set, because the tests are about what an operator gets by default.
func openStore(name string) (eventstore.Store, error) {
	var store eventstore.Store
	switch name {
	case "sqlite":
		store = &sqlite3.SQLite3Backend{DatabaseURL: "events.sqlite"}
	case "badger":
		store = &badger.BadgerBackend{Path: "events.badger"}
	default:
		return nil, fmt.Errorf("the store is sqlite or badger, not %q", name)
	}
	return store, store.Init()
}

func main() {
	port := flag.Int("port", 0, "the port on 127.0.0.1")
	storeName := flag.String("store", "", "sqlite or badger")
	flag.Parse()

	store, err := openStore(*storeName)
	if err != nil {
		log.Fatal(err)
	}

	relay := khatru.NewRelay()
	relay.StoreEvent = append(relay.StoreEvent, store.SaveEvent)
	relay.ReplaceEvent = append(relay.ReplaceEvent, store.ReplaceEvent)
	relay.DeleteEvent = append(relay.DeleteEvent, store.DeleteEvent)
	relay.QueryEvents = append(relay.QueryEvents, store.QueryEvents)
	log.Fatal(relay.Start("127.0.0.1", *port))
}
