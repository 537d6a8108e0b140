# Each benchmark and the soak at a small size: their own checks must pass, whatever the figures.
# shellcheck shell=bash
source bench/peers/install.sh
./x build
tsc --project bench/peers --strict
node --test "testkit/soak/*.test.ts"
# The other libraries keep timers that nothing can stop.
node --test --test-force-exit "bench/adapter/*.test.ts"

export RESTITCH_BENCH_RESULTS=target/bench-trial
./x bench jetstream-cpu --events 500 --rounds 1
./x bench verify --events 20 --rounds 1
./x bench compression --events 200 --rounds 1
./x bench caught-up --rounds 1
./x bench profiles --profiles 20 --rounds 1
./x bench scaling --factor 2 --subscriptions 4 --topics 4 --writes 4 --events 200 --rounds 1
./x bench faults --only "Connection reset" --patience 6 --chart "$RESTITCH_BENCH_RESULTS/faults.svg"
./x bench presets --only "Cut"
./x soak --tight 0.25 1
