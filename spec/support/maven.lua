-- A Maven repository with one artifact, test.sample:parent:1.0. It is a parent POM, so that `mvn validate` downloads it
-- and needs no plugin.

local fs = require("spec.support.fs")
local http = require("spec.support.http")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local M = {}

local COORDINATES = "<groupId>test.sample</groupId><artifactId>parent</artifactId><version>1.0</version>"

M.PATH = "/test/sample/parent/1.0/parent-1.0.pom"
M.POM = "<project><modelVersion>4.0.0</modelVersion>" .. COORDINATES .. "<packaging>pom</packaging></project>"
M.BUILD = "mvn --batch-mode --quiet validate"

--- Serves it on loopback. Returns the address, and the list of the requests' heads so far.
function M.serve()
  local requests = {}
  local server, host = http.serve(function(target, _, head)
    table.insert(requests, head)
    return target == M.PATH and { M.POM } or { "", status = 404 }
  end)
  world.defer(function()
    server:close()
  end)
  return "http://" .. host, requests
end

--- Makes the current directory a project that needs the artifact, and writes a settings.xml with `url` as the mirror,
--- whose id is "private". `more` goes into that file too. Returns its path.
function M.project(url, more)
  requires("mvn")
  -- Java takes the home directory from the account, which is not the spec's. The rest makes it start sooner.
  vim.env.MAVEN_OPTS = "-Duser.home=" .. world.home .. " -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
  fs.write(
    "pom.xml",
    ("<project><modelVersion>4.0.0</modelVersion><parent>%s<relativePath/></parent>%s</project>"):format(
      COORDINATES,
      "<artifactId>app</artifactId><packaging>pom</packaging>"
    )
  )
  local mirror = "<mirrors><mirror><id>private</id><mirrorOf>*</mirrorOf><url>%s</url></mirror></mirrors>"
  return fs.write(
    world.home .. "/.m2/settings.xml",
    "<settings>" .. mirror:format(url) .. (more or "") .. "</settings>"
  )
end

return M
