import assert from "node:assert/strict";
import test from "node:test";
import fc from "fast-check";
import { hasOnlyQueries } from "../../../../dist/broker/proxy/http/graphql.js";
import { onlyReads } from "../../../../dist/broker/proxy/http/only-reads.js";

const reads = (path, type, body) => onlyReads("POST", path, { "content-type": type }, Buffer.from(body));
const QUERIES = [
  "{viewer{login}}",
  "query UserCurrent{viewer{login viewerSubscription}}",
  `fragment pr on PullRequest {number,title} # a comment
   query List($owner: String!, $state: [State!] = OPEN, $limit: Int = -3.5e2 @x) {
     repository(owner: $owner) { all: pullRequests(orderBy: {field: CREATED_AT}, labels: [], q: "a\\"}") {
       nodes { ...pr ... on Issue @skip(if: true) { id } ... { id(note: """ "} \\""" """) } } } } }`,
];
const OTHERS = [
  "mutation { a }",
  "subscription { a }",
  "{ a } mutation B { b }",
  "# \rmutation { a }",
  '{ a(x: "\\"") } mutation { b } #") }',
  // A server that ends the string elsewhere would find an operation here.
  '{ a(x: """ \\""" ) } mutation { b } # """) }',
  "type A { b: Int }",
  "query { a",
  "{ a } }",
  '{ a(x: "\n") }',
  "{}",
  "",
  "{a".repeat(100) + "}".repeat(100),
];

test("a GraphQL document counts only if it has nothing but queries", () => {
  for (const query of QUERIES) assert.ok(hasOnlyQueries(query), query);
  for (const other of OTHERS) assert.ok(!hasOnlyQueries(other), other);
  assert.ok(!hasOnlyQueries(`{ a(x: """${'"x'.repeat(500_000)}`));
});

test("no text around a mutation makes it a query", () => {
  const piece = fc.constantFrom(...QUERIES, ...'{ } ( ) " """ \\ # \n \r , a: 1 query fragment on'.split(" "), " ");
  const text = fc.array(piece, { maxLength: 6 }).map((pieces) => pieces.join(""));
  const property = fc.property(text, text, (before, after) => {
    hasOnlyQueries(before + after);
    return !hasOnlyQueries(`${before} mutation { a } ${after}`);
  });
  fc.assert(property, { seed: 18, numRuns: 500 });
});

test("a request is a read only if every server would read it so", () => {
  const graphql = (body, path = "/graphql", type = "application/json; charset=utf-8") => reads(path, type, body);
  assert.ok(graphql('{"query":"{a}","variables":{"query":"mutation"},"operationName":null}'));
  for (const body of [
    '{"query":"mutation{a}","query":"{a}"}',
    '{"query":"{a}","Query":"mutation{a}"}',
    '{"query":"\\u006dutation{a}"}',
    '{"query":"{a}","extensions":{"persistedQuery":{}}}',
    '[{"query":"{a}"}]',
    '{"query":["{a}"]}',
    '{"query":"{a}"} {"query":"mutation{a}"}',
    '{"query":"{a}\\x"}',
    "{}",
  ])
    assert.ok(!graphql(body), body);
  assert.ok(!graphql('{"query":"{a}"}', "/graphql?query=mutation%7Ba%7D&x=/graphql"));
  for (const type of ["application/x-www-form-urlencoded", "application/json; charset=utf-7"])
    assert.ok(!graphql('{"query":"{a}"}', "/graphql", type));

  const batch = (fields) => reads("/a.git/info/lfs/objects/batch", "application/vnd.git-lfs+json", `{${fields}}`);
  assert.ok(batch('"operation":"download","objects":[{"oid":"a","size":1}],"transfers":["basic"],"ref":{"name":"x"}'));
  for (const more of ["", '"operation":"download",', '"OPERATION":"download",'])
    assert.ok(!batch(`${more}"operation":"upload"`) && !batch(`${more}"Operation":"upload"`));
});
