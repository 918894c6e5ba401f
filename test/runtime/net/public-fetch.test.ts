import { lookup } from "node:dns/promises";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { isPublicAddress, parseWebUrl } from "../../../runtime/net/address-guard.ts";
import { fetchPublic } from "../../../runtime/net/public-fetch.ts";
import { startSite } from "../../support/site.ts";

const limits = { maxBytes: 1000, timeoutMs: 30_000 };
const redirectTo = (location: string) => startSite((_, response) => response.writeHead(302, { location }).end());

describe("classifying addresses", () => {
  test.each(
    `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.9.9.9 169.254.1.1 172.16.0.1 172.31.255.255 192.0.0.8 192.168.1.1
     198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::a00:1 ::ffff:10.0.0.1 ::ffff:7f00:1
     ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::808:808 2002:a00:1:: 2001::1 2001:db8::1 fc00::1 fd00::1 fe80::1%eth0
     fec0::1 ff02::1 nonsense`.split(/\s+/),
  )("%s is not public", (address) => expect(isPublicAddress(address)).toBe(false));

  test.each(["8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"])(
    "%s is public",
    (address) => expect(isPublicAddress(address)).toBe(true),
  );

  test.each(["file:///a", "ftp://a/", "data:text/plain,a", "javascript:1", "a.b", ""])("%j is no web URL", (url) =>
    expect(() => parseWebUrl(url)).toThrow("http or https"),
  );
});

describe("fetchPublic", () => {
  test.each(["127.0.0.1", "127.1", "2130706433", "0x7f.1", "0177.0.0.1", "１２７.0.0.1", "[::ffff:127.0.0.1]"])(
    "refuses loopback spelt %s without connecting",
    async (host) => {
      const site = await startSite("secret");
      await expect(fetchPublic(`http://${host}:${site.port}`, limits)).rejects.toMatchObject({
        code: "private_address",
      });
      expect(site.sockets).toEqual([]);
    },
  );

  test.each(["http", "https"])("refuses a name that resolves to loopback, over %s", async (scheme) => {
    const site = await startSite("secret", (await lookup("localhost")).address);
    await expect(fetchPublic(`${scheme}://localhost:${site.port}`, limits)).rejects.toMatchObject({
      code: "private_address",
    });
    expect(site.sockets).toEqual([]);
  });

  test("checks every hop, and an allowed port allows no other", async () => {
    const secret = await startSite("secret");
    const front = await redirectTo(secret.url);
    await expect(fetchPublic(front.url, { ...limits, allowPrivate: [front.host] })).rejects.toMatchObject({
      code: "private_address",
    });
    expect([front.requests.length, secret.sockets.length]).toEqual([1, 0]);
  });

  test("leaves credentials behind when a redirect changes origin", async () => {
    const other = await startSite("there");
    const first = await redirectTo(`${other.url}/x`);
    const headers = { "x-key": "k", authorization: "Bearer k", "User-Agent": "me" };
    const result = await fetchPublic(first.url, { ...limits, allowPrivate: ["127.0.0.1"], headers });
    expect(result).toMatchObject({ url: `${other.url}/x`, status: 200, body: Buffer.from("there") });
    expect(first.requests[0]!.headers["x-key"]).toBe("k");
    expect(other.requests[0]!.rawHeaders.join()).not.toMatch(/x-key|authorization/i);
    expect(other.requests[0]!.headers["user-agent"]).toBe("me");
  });

  test("refuses a redirect to another scheme, a loop, and a URL with a password", async () => {
    const open = { ...limits, allowPrivate: true, maxRedirects: 2 };
    await expect(fetchPublic((await redirectTo("data:text/plain,a")).url, open)).rejects.toMatchObject({
      code: "bad_url",
    });
    const loop = await redirectTo("/again");
    await expect(fetchPublic(loop.url, open)).rejects.toMatchObject({ code: "too_many_redirects" });
    await expect(fetchPublic(`http://a:b@${loop.host}`, open)).rejects.toMatchObject({ code: "bad_url" });
    expect(loop.requests).toHaveLength(3);
  });

  test("counts bytes after decompression", async () => {
    const site = await startSite(({ url }, response) =>
      response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(Buffer.alloc(Number(url!.slice(1))))),
    );
    const options = { ...limits, allowPrivate: true };
    expect((await fetchPublic(`${site.url}/1000`, options)).body).toHaveLength(1000);
    await expect(fetchPublic(`${site.url}/500000`, options)).rejects.toMatchObject({ code: "too_large" });
  });

  test("a body that stalls times out, an abort gives its reason, and a cut body fails", async () => {
    const site = await startSite(({ url }, response) =>
      response.write("a", () => url === "/cut" && response.destroy()),
    );
    const options = { ...limits, allowPrivate: true };
    await expect(fetchPublic(site.url, { ...options, timeoutMs: 200 })).rejects.toMatchObject({ code: "timeout" });
    await expect(fetchPublic(`${site.url}/cut`, options)).rejects.toMatchObject({ code: "fetch_failed" });
    const controller = new AbortController();
    site.server.once("request", () => controller.abort(new Error("enough")));
    await expect(fetchPublic(site.url, { ...options, signal: controller.signal })).rejects.toThrow("enough");
  });
});
