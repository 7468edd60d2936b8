#!/bin/sh
# Starts a Job from a CronJob, which should be suspended, and waits for its end.
set -eu
namespace=NAMESPACE cronjob=CRONJOB
# The name comes from the run, so that another delivery of it finds the same Job.
job=$cronjob-$(printf %s "$TICKLINE_RUN_KEY" | sha256sum | cut -c 1-10)
k() { kubectl --namespace "$namespace" "$@"; }
logs() { k logs --selector "job-name=$job" --all-containers --prefix --tail=-1 || true; }
state() {
  k get "job/$job" --ignore-not-found \
    --output 'jsonpath=exists{range .status.conditions[?(@.status=="True")]} [{.type}] {.message}{end}'
}
trap 'k delete "job/$job" --ignore-not-found --wait=false; logs; exit 143' TERM INT

now=$(state)
case $now in *'[Failed]'*) k delete "job/$job" && now= ;; esac
if [ -z "$now" ]; then
  # With its owner or its own time to live, the Job could be removed before its end is seen.
  own='{"metadata": {"ownerReferences": null}, "spec": {"ttlSecondsAfterFinished": 3600}}'
  manifest=$(k create job "$job" --from "cronjob/$cronjob" --dry-run=client --output json)
  printf %s "$manifest" | k patch --local --filename - --type merge --patch "$own" --output json | k create --filename -
fi
while sleep 2; do
  # The Job goes on while the API is away, and so does the wait.
  now=$(state) || continue
  case $now in
    *'[Complete]'*) logs && exit 0 ;;
    *'[Failed]'*) logs && echo "the Job $job failed:${now##*'[Failed]'}" && exit 1 ;;
    '') echo "the Job $job was deleted before it ended" && exit 1 ;;
  esac
done
exit 1
