-- For wrk: checks of 1 KiB inbound messages, no two alike. Arguments: a file of text, and a seed.
-- Each message is its own number and two random stretches of the file, which costs wrk little of the shared cores.

local BYTES = 1024
local prose, seed
local sent = 0

function init(args)
  prose = assert(io.open(args[1])):read("*a"):gsub('[%s%c"\\\128-\255]+', " ")
  seed = tonumber(args[2])
  math.randomseed(seed)
end

local function stretch(bytes)
  local start = math.random(#prose - bytes)
  return prose:sub(start, start + bytes - 1)
end

function request()
  sent = sent + 1
  local opening = ("Note %d of run %d. "):format(sent, seed) .. stretch(BYTES / 2) .. " "
  local text = opening .. stretch(BYTES - #opening)
  return wrk.format("POST", nil, nil, '{"kind":"inbound","source":"web","text":"' .. text .. '"}')
end
