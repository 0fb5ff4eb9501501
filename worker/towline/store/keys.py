"""Every key of a namespace. They share the prefix `towline:{NAMESPACE}:`, and so one hash slot.

Each has a fixed name or a TTL, or is reachable from a key with a fixed name. A script writes `keys.tasks` for
a fixed name, and `keys.ready(queue)` to fill in a `*`. The stored names never change, whatever the code calls
them.
"""

PATTERNS = {
    "format": "format",  # string: the storage format's version
    "tasks": "chores",  # zset: maintenance tasks, as "kind subject", by due time
    "script_error": "script-error",  # string with a TTL: when a script last failed, until a check
    "sender": "sender:*",  # string with a TTL: a connection's last call and its reply
    "once": "once:*",  # string with a TTL: a name and a time that have been enqueued
    "queues": "queues",  # set: the queues that are in use
    "queue": "queue:*",  # JSON: settings and counters
    "ready": "queue:*:ready",  # list: entries, and tickets that stand for a group's members
    "delayed": "queue:*:delayed",  # zset: entries by due time
    "next": "queue:*:next",  # zset: entries that hold a lock, and so go before the ready ones
    "wake": "queue:*:wake",  # list: one token, on which idle workers block
    "failed": "queue:*:failed",  # zset: job ids by the time that they failed
    "payload": "payload:*",  # string: a job's large arguments, until it has succeeded or is forgotten
    "failures": "failures",  # hash: job id -> the failure, a newline, the entry
    "tracebacks": "tracebacks",  # hash: job id -> text
    "locks": "locks",  # hash: lock name -> its holder, as JSON
    "waiters": "waiters:*",  # zset: the entries that wait for a lock, in order
    "admissions": "admissions:*",  # list with a TTL: when a rate limit last admitted jobs
    "turns": "turns:*",  # string with a TTL: the last turn that it gave to a waiting job
    "workers": "workers",  # zset: worker ids by the time that their claims lapse
    "last_seen": "pulse",  # hash: when a heartbeat last came, and since when without a gap
    "worker": "worker:*",  # JSON: what it said in its last heartbeat
    "claims": "worker:*:claims",  # hash: job id -> entry
    "last_fetch": "worker:*:exchange",  # string: its last fetch and the reply
    "inbox": "home:*:inbox",  # list: entries that only this worker instance may run
    "wake_instance": "home:*:wake",  # list with a TTL: tokens, on which that instance blocks
    "signals": "signals",  # hash: the stamps of the last interrupt and the last restart
    "restart": "queue:*:restart",  # string with a TTL: the stamp of the last restart of its workers alone
    "schedules": "schedules",  # hash: schedule id -> the resource that made it
    "schedule": "schedule:*",  # JSON: its cursor, its runs and its last outcome
    "queued_runs": "schedule:*:line",  # list: groups that wait to run one after another
    "moving": "moving",  # hash: id -> table, for moved rows that may still be in it
    "moved": "moved",  # zset with a TTL: the ids of deleted rows, until no permit covers them
    "owners": "owners",  # hash: group id -> the resource that made it
    "unfinished": "unfinished",  # hash: id -> kind, for the outermost batches and chains under way
    "group": "group:*",  # JSON: a batch's or a chain's settings, state and counters
    "lane": "group:*:lane:*",  # list, for each queue: members that may run now
    "backlog": "group:*:backlog",  # list: members that wait for their turn
    "redo": "group:*:redo",  # list: members that a retry runs again
    "deferred": "group:*:resting",  # set: members in a zset, as its key, a tab and the entry
    "children": "group:*:children",  # set: nested groups that have started and not finished
    "family": "group:*:family",  # list: every group nested in an outermost one
    "callbacks": "group:*:on:*",  # list, for then, catch and finally: entries
    "reported": "group:*:failures",  # list: the first five failures
}


def prefix(namespace: str) -> str:
    return f"towline:{{{namespace}}}:"


def key(namespace: str, name: str, *subjects: str) -> str:
    return prefix(namespace) + PATTERNS[name].replace("*", "{}").format(*subjects)
