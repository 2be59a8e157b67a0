# The package depends on nothing, so its rules are listed here and not taken from package:lints.
analyzer:
  language:
    strict-casts: true
    strict-inference: true
    strict-raw-types: true

linter:
  rules:
    - always_declare_return_types
    - annotate_overrides
    - avoid_dynamic_calls
    - avoid_empty_else
    - await_only_futures
    - camel_case_types
    - cancel_subscriptions
    - collection_methods_unrelated_type
    - curly_braces_in_flow_control_structures
    - directives_ordering
    - discarded_futures
    - empty_catches
    - hash_and_equals
    - non_constant_identifier_names
    - only_throw_errors
    - prefer_final_locals
    - prefer_single_quotes
    - unawaited_futures
    - unnecessary_lambdas
    - unrelated_type_equality_checks
