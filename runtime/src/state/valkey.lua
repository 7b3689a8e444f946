-- Every operation on the shared store, so that each is atomic and on the server's clock.
--
-- Format 1, under the prefix `ravelin:`. Times are milliseconds since 1970.
--   format            the format's number
--   counter:NAME      a hash: `total` of its entries, lapsed or not; `first` expiry; each amount by its expiry
--   queue:NAME        those expiries, in order. A counter with no window has only its `total`.
--   labels:SESSION    a hash: "EXPIRY CAUSE" by label
--   reservation:ID    "MADE TEXT"
--   shelf:NAME        a hash, for one namespace: "EXPIRY TEXT" by key. The expiry 0 never comes.
--   lapses:NAME       a sorted set: the namespace's keys that do lapse, by expiry
--   answer:TICKET     for a few seconds, what a request that changed something was told

local FORMAT = '1'
local ANSWER_LIFETIME = '15000'
local operation = ARGV[1]
-- The last two arguments of every request.
local answer_key, is_repeat = 'ravelin:answer:' .. ARGV[#ARGV - 1], ARGV[#ARGV] == '1'

local format = redis.call('GET', 'ravelin:format')
if format and format ~= FORMAT then return redis.error_reply('FORMAT ' .. format) end

local earlier = is_repeat and redis.call('GET', answer_key)
if earlier then return cmsgpack.unpack(earlier) end

-- Keeps the answer to a request that must not be carried out twice.
local function once(answer)
  redis.call('SET', answer_key, cmsgpack.pack(answer), 'PX', ANSWER_LIFETIME)
  return answer
end

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Lua would write a large number with an exponent.
local function whole(number) return string.format('%d', number) end

local function expiry_of(charge, at) return math.ceil((at + charge.window) / charge.grain) * charge.grain end

-- Calls `visit` with each entry's expiry and amount, from the entry numbered `from`, until it returns true.
local function walk(name, from, visit)
  while true do
    local expiries = redis.call('LRANGE', 'ravelin:queue:' .. name, from, from + 15)
    if #expiries == 0 then return end
    local amounts = redis.call('HMGET', 'ravelin:counter:' .. name, unpack(expiries))
    for index, expiry in ipairs(expiries) do
      if visit(tonumber(expiry), tonumber(amounts[index]) or 0) then return end
    end
    from = from + #expiries
  end
end

-- What a counter holds now, the expiries that have passed, the first that has not, and the amount at `slot`.
local function read(name, slot)
  local fields = redis.call('HMGET', 'ravelin:counter:' .. name, 'total', 'first', slot)
  local counter = { held = tonumber(fields[1] or 0), first = tonumber(fields[2]), shared = tonumber(fields[3]), lapsed = {} }
  if counter.first and counter.first <= now then
    counter.first = nil
    walk(name, 0, function(expiry, amount)
      if expiry > now then counter.first = expiry return true end
      counter.held = counter.held - amount
      table.insert(counter.lapsed, whole(expiry))
    end)
  end
  return counter
end

local function retry_after(charge, counter, excess)
  local wait = -1
  if charge.window > 0 and excess <= counter.held then
    walk(charge.name, #counter.lapsed, function(expiry, amount)
      excess = excess - amount
      if excess <= 0 then wait = expiry - now return true end
    end)
  end
  return wait
end

local function add(charge, counter, idle_lifetime)
  local key, queue = 'ravelin:counter:' .. charge.name, 'ravelin:queue:' .. charge.name
  local total = whole(math.min(counter.held + charge.amount, 2 ^ 62))
  if charge.window == 0 then
    redis.call('HSET', key, 'total', total)
    return redis.call('PEXPIRE', key, idle_lifetime)
  end
  for _, expiry in ipairs(counter.lapsed) do redis.call('HDEL', key, expiry) end
  if #counter.lapsed > 0 then redis.call('LTRIM', queue, #counter.lapsed, -1) end
  local first = counter.first and whole(counter.first) or charge.slot
  redis.call('HSET', key, 'total', total, 'first', first, charge.slot, whole((counter.shared or 0) + charge.amount))
  if not counter.shared then
    redis.call('RPUSH', queue, charge.slot)
    redis.call('PEXPIREAT', key, charge.slot)
    redis.call('PEXPIREAT', queue, charge.slot)
  end
end

local function refund(charge, made)
  local key, slot = 'ravelin:counter:' .. charge.name, charge.window > 0 and whole(expiry_of(charge, made)) or 'total'
  local amount = math.min(charge.amount, tonumber(redis.call('HGET', key, slot) or 0))
  if amount > 0 then redis.call('HINCRBY', key, 'total', whole(-amount)) end
  if amount > 0 and charge.window > 0 then redis.call('HINCRBY', key, slot, whole(-amount)) end
end

local function mark(session, name, cause, lifetime)
  local key = 'ravelin:labels:' .. session
  local expiry = math.max(now + lifetime, tonumber(string.match(redis.call('HGET', key, name) or '0', '%d+')))
  redis.call('HSET', key, name, whole(expiry) .. ' ' .. cause)
  if redis.call('PTTL', key) < lifetime then redis.call('PEXPIRE', key, whole(lifetime)) end
  -- A session that never rests would otherwise keep its lapsed labels. Two go for each that comes.
  local sample = redis.call('HRANDFIELD', key, 2, 'WITHVALUES')
  for at = 1, #sample, 2 do
    if tonumber(string.match(sample[at + 1], '%d+')) <= now then redis.call('HDEL', key, sample[at]) end
  end
end

-- Each list in the request is an array of arrays, which is the quickest to decode.
local function charges_of(rows)
  local charges = {}
  for index, row in ipairs(rows) do
    charges[index] = { name = row[1], amount = row[2], window = row[3], grain = row[4], ceiling = row[5] }
  end
  return charges
end

local function apply(request)
  if request.closes then
    if redis.call('DEL', 'ravelin:reservation:' .. request.closes) == 0 then return false end
    for _, charge in ipairs(charges_of(request.refunds)) do refund(charge, request.made) end
  end
  local charges, counters, readings, fits = charges_of(request.charges), {}, {}, true
  for index, charge in ipairs(charges) do
    charge.slot = charge.window > 0 and whole(expiry_of(charge, now)) or 'none'
    counters[index] = read(charge.name, charge.slot)
    local total = counters[index].held + charge.amount
    local is_over = charge.ceiling >= 0 and total > charge.ceiling
    readings[index] = { total, is_over and retry_after(charge, counters[index], total - charge.ceiling) or -1 }
    fits = fits and not is_over
  end
  if request.intent == 'record' or (request.intent == 'reserve' and fits) then
    if not format then redis.call('SET', 'ravelin:format', FORMAT) end
    for index, charge in ipairs(charges) do
      if charge.amount > 0 then add(charge, counters[index], request.idle_lifetime) end
    end
    for _, row in ipairs(request.marks) do mark(unpack(row)) end
    if request.opens then
      local id, text, lifetime = unpack(request.opens)
      redis.call('SET', 'ravelin:reservation:' .. id, whole(now) .. ' ' .. text, 'PX', lifetime)
    end
    return once(readings)
  end
  return readings
end

-- The text of a stored record, or false if there is none or it has lapsed.
local function live(stored)
  if not stored then return false end
  local space = string.find(stored, ' ', 1, true)
  local expiry = tonumber(string.sub(stored, 1, space - 1))
  return (expiry == 0 or expiry > now) and string.sub(stored, space + 1)
end

local function record(namespace, key) return live(redis.call('HGET', 'ravelin:shelf:' .. namespace, key)) end

local function records(namespace)
  local stored, found = redis.call('HGETALL', 'ravelin:shelf:' .. namespace), {}
  for at = 1, #stored, 2 do
    local text = live(stored[at + 1])
    if text then table.insert(found, { stored[at], text }) end
  end
  return found
end

local function erase(namespace, key)
  redis.call('HDEL', 'ravelin:shelf:' .. namespace, key)
  redis.call('ZREM', 'ravelin:lapses:' .. namespace, key)
end

local function edit(edits)
  for _, each in ipairs(edits) do
    if each.expected ~= nil and each.expected ~= record(each.namespace, each.key) then return 0 end
  end
  if not format then redis.call('SET', 'ravelin:format', FORMAT) end
  for _, each in ipairs(edits) do
    local lapses, expiry = 'ravelin:lapses:' .. each.namespace, each.lifetime and whole(now + each.lifetime)
    erase(each.namespace, each.key)
    if each.text then
      redis.call('HSET', 'ravelin:shelf:' .. each.namespace, each.key, (expiry or '0') .. ' ' .. each.text)
      if expiry then redis.call('ZADD', lapses, expiry, each.key) end
    end
    -- More go than come, so lapsed records cannot pile up.
    for _, key in ipairs(redis.call('ZRANGE', lapses, 0, whole(now), 'BYSCORE', 'LIMIT', 0, 16)) do erase(each.namespace, key) end
  end
  return once(1)
end

if operation == 'record' then return record(ARGV[2], ARGV[3]) end
if operation == 'records' then return records(ARGV[2]) end
if operation == 'edit' then return edit(cjson.decode(ARGV[2])) end
if operation == 'apply' then return apply(cjson.decode(ARGV[2])) end
if operation == 'labels' then return { now, redis.call('HGETALL', 'ravelin:labels:' .. ARGV[2]) } end
if operation == 'reservation' then return redis.call('GET', 'ravelin:reservation:' .. ARGV[2]) end
if operation == 'forget' then return redis.call('DEL', 'ravelin:labels:' .. ARGV[2]) end

-- `totals` and `drop` go through the keys a page at a time, so that others' decisions need not wait.
local page, totals = redis.call('SCAN', ARGV[3], 'MATCH', 'ravelin:' .. ARGV[2] .. ':*', 'COUNT', 1000), {}
for _, key in ipairs(page[2]) do
  local name = string.sub(key, #('ravelin:' .. ARGV[2] .. ':') + 1)
  if operation == 'totals' then
    table.insert(totals, { name, read(name, 'none').held })
  elseif ARGV[2] == 'counter' then
    redis.call('DEL', key, 'ravelin:queue:' .. name)
  else
    redis.call('DEL', key)
  end
end
return { page[1], totals }
